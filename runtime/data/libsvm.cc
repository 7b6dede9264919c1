#include "runtime/data/libsvm.h"

#include <algorithm>

#include <charconv>
#include <cmath>
#include <limits>
#include <string_view>
#include <utility>

#include "absl/strings/match.h"

#include "fast_float/fast_float.h"
#include "ops/engine/tensor_state.h"
#include "runtime/data/line_reader.h"

namespace lockstep {
namespace {

bool IsBlank(char c) { return c == ' ' || c == '\t'; }

// Removes the next word from `text` and returns it; empty when there is none.
std::string_view TakeWord(std::string_view& text) {
  const char* const begin = std::ranges::find_if_not(text, IsBlank);
  const char* const end = std::find_if(begin, text.end(), IsBlank);
  text = {end, text.end()};
  return {begin, end};
}

// A finite number that float32 can hold.
std::optional<double> ParseNumber(std::string_view text) {
  constexpr auto kFormat =
      fast_float::chars_format::general | fast_float::chars_format::allow_leading_plus;
  double value = 0;
  const auto [end, error] = fast_float::from_chars(text.begin(), text.end(), value, kFormat);
  const bool parsed = error != std::errc::invalid_argument && end == text.end();
  return parsed && std::abs(value) <= std::numeric_limits<float>::max() ? std::optional(value)
                                                                        : std::nullopt;
}

// What else a line that cannot be parsed looks like.
std::string_view Hint(std::string_view line) {
  if (absl::StrContains(line, '\0'))
    return "; the file seems to be UTF-16 or binary, so save it as UTF-8 text";
  if (absl::StrContains(line, ':')) return "";
  return "; a LibSVM line is \"label index:value ...\", and this looks like CSV or another format";
}

class RowCollector {
 public:
  RowCollector(const LibSvmOptions& options, size_t expected_entries) : options_(options) {
    columns_.reserve(expected_entries);
    values_.reserve(expected_entries);
  }

  void AddLine(std::string_view line) {
    line_ = line.substr(0, line.find('#'));
    std::string_view rest = line_;
    std::string_view word = TakeWord(rest);
    if (word.empty()) return;
    if (!options_.ignore_labels || !absl::StrContains(word, ':')) {
      AddLabel(word);
      word = TakeWord(rest);
    }
    for (; !word.empty(); word = TakeWord(rest)) {
      if (!word.starts_with("qid:")) AddEntry(word);
    }
    SortAndMergeRow();
    offsets_.push_back(std::ssize(columns_));
  }

  int64_t rows() const { return std::ssize(offsets_) - 1; }

  TensorDataset Finish() && {
    const Shape shape{rows(), options_.features.value_or(largest_index_ + 1)};
    return {internal::MakeCsr(shape, Tensor::FromVector(std::move(offsets_)),
                              Tensor::FromVector(std::move(columns_)),
                              Tensor::FromVector(std::move(values_))),
            options_.ignore_labels ? Tensor() : Tensor::FromVector(std::move(labels_))};
  }

 private:
  void AddLabel(std::string_view word) {
    // Any placeholder will do for an ignored label, but not a whole row of another format.
    const bool is_libsvm_row = word == "?" || (absl::StrContains(line_, ':') &&
                                               word.find_first_of(",;|") == std::string_view::npos);
    if (options_.ignore_labels && is_libsvm_row) return;
    const std::optional<double> label = ParseNumber(word);
    if (!label.has_value()) {
      if (absl::StrContains(word, ':'))
        throw BadInput("the row starts with ", Quoted(word), " and not with a label");
      throw BadInput("the label ", Quoted(word), " is not a finite number", Hint(line_));
    }
    labels_.push_back(options_.encode_label ? options_.encode_label(*label)
                                            : static_cast<float>(*label));
  }

  void AddEntry(std::string_view word) {
    int64_t index = 0;
    const auto [colon, error] = std::from_chars(word.begin(), word.end(), index);
    if (error == std::errc::invalid_argument || colon == word.end() || *colon != ':') {
      throw BadInput(Quoted(word), " is not index:value with a whole number for the index",
                     Hint(line_));
    }
    if (word.front() == '-') throw BadInput("the index in ", Quoted(word), " is negative");
    if (error != std::errc() || index > kLargestLibSvmIndex) {
      throw BadInput("the index in ", Quoted(word), " is above the limit of ", kLargestLibSvmIndex);
    }
    const std::optional<double> value = ParseNumber({colon + 1, word.end()});
    if (!value.has_value()) {
      throw BadInput("the value in ", Quoted(word),
                     " is not a finite number that float32 can hold");
    }

    if (options_.features.has_value() && index >= *options_.features) {
      if (options_.skipped_entries == nullptr) {
        throw BadInput("index ", index, " needs ", index + 1, " features, and the model has ",
                       *options_.features);
      }
      ++*options_.skipped_entries;
      return;
    }
    largest_index_ = std::max(largest_index_, index);
    // A stored zero would count as touching the table's row, which moves it under momentum or
    // decay.
    if (*value == 0) return;
    columns_.push_back(static_cast<int32_t>(index));
    values_.push_back(static_cast<float>(*value));
  }

  void SortAndMergeRow() {
    const int64_t start = offsets_.back();
    if (std::adjacent_find(columns_.begin() + start, columns_.end(), std::greater_equal<>()) ==
        columns_.end())
      return;

    std::vector<std::pair<int32_t, float>> entries;
    for (size_t i = start; i < columns_.size(); ++i) entries.emplace_back(columns_[i], values_[i]);
    std::ranges::sort(entries);
    columns_.resize(start);
    values_.resize(start);
    for (const auto& [column, value] : entries) {
      if (std::ssize(columns_) == start || columns_.back() != column) {
        columns_.push_back(column);
        values_.push_back(0);
      }
      values_.back() += value;
      if (std::isinf(values_.back()))
        throw BadInput("the values of index ", column, " sum to more than float32 can hold");
    }
  }

  const LibSvmOptions& options_;
  std::string_view line_;
  std::vector<int64_t> offsets_ = {0};
  std::vector<int32_t> columns_;
  std::vector<float> values_;
  std::vector<float> labels_;
  int64_t largest_index_ = 0;
};

// Reserved memory costs nothing until it is written, while growing would hold two copies at once.
size_t MostEntriesIn(const std::vector<std::filesystem::path>& files) {
  constexpr size_t kShortestEntry = 4;  // " 1:1"
  size_t bytes = 0;
  for (const std::filesystem::path& file : files) {
    std::error_code unknown;
    const size_t size = std::filesystem::file_size(file, unknown);
    if (!unknown) bytes += size;
  }
  return std::min(bytes / kShortestEntry, size_t{1} << 30);
}

}  // namespace

TensorDataset ReadLibSvm(const std::vector<std::filesystem::path>& files,
                         const LibSvmOptions& options) {
  if (files.empty()) throw BadInput("ReadLibSvm: no file was named");
  RowCollector collector(options, MostEntriesIn(files));
  for (const std::filesystem::path& file : files) {
    LineReader reader(file);
    while (const std::optional<std::string_view> line = reader.Next()) {
      try {
        collector.AddLine(*line);
      } catch (const Error& error) {
        throw BadInput(reader.Where(), ": ", error.what());
      }
    }
  }
  if (collector.rows() == 0) throw BadInput(NamesOf(files), ": there are no rows");
  return std::move(collector).Finish();
}

}  // namespace lockstep
