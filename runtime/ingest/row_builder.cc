#include "runtime/ingest/row_builder.h"

#include <cmath>
#include <limits>
#include <utility>

#include "runtime/io/checksum.h"

namespace lockstep {
namespace {

constexpr size_t kChunkWords = size_t{1} << 21;
constexpr size_t kChunkKeptBytes = size_t{32} << 20;

int32_t IdOf(uint64_t entry) { return static_cast<int32_t>(entry >> 32); }
float ValueOf(uint64_t entry) { return std::bit_cast<float>(static_cast<uint32_t>(entry)); }
bool IsOutOfOrder(uint64_t a, uint64_t b) { return IdOf(a) >= IdOf(b); }

int32_t HeadWord(size_t values, float weight, bool is_held_out) {
  return static_cast<int32_t>(values | (weight != 1 ? Row::kHasWeight : 0) |
                              (is_held_out ? Row::kIsHeldOut : 0));
}

}  // namespace

void RowBuilder::SetWeight(double weight) {
  weight_ = static_cast<float>(weight);
  if (!(weight_ >= 0 && std::isfinite(weight_)))
    throw BadInput("the row's weight is ", weight, ", and must be a finite number of 0 or more");
}

void RowBuilder::Merge() {
  const auto is_merged = [&] {
    return std::ranges::adjacent_find(entries_, IsOutOfOrder) == entries_.end();
  };
  if (is_merged()) return;
  std::ranges::sort(entries_);
  if (is_merged()) return;
  for (const uint64_t entry : std::exchange(entries_, {})) {
    float value = ValueOf(entry);
    if (!entries_.empty() && IdOf(entries_.back()) == IdOf(entry)) {
      value += ValueOf(entries_.back());
      entries_.pop_back();
      if (std::isinf(value))
        throw BadInput("the values of index ", IdOf(entry), " sum to more than float32 can hold");
    }
    Add(IdOf(entry), value);
  }
}

void RowBuilder::EndRow(int32_t label) {
  const size_t ids = entries_.size();
  size_t values = ids;
  while (values > 0 && ValueOf(entries_[values - 1]) == 1) --values;
  words_.resize(words_.size() + Row::kHeaderWords + ids + values);
  int32_t* word = words_.data() + starts_.back();
  *word++ = HeadWord(values, weight_, is_held_out_);
  *word++ = label;
  int32_t largest = largest_mentioned_;
  for (const uint64_t entry : entries_) largest = std::max(largest, *word++ = IdOf(entry));
  for (size_t i = 0; i < values; ++i) *word++ = static_cast<int32_t>(entries_[i]);
  if (weight_ != 1) {
    words_.push_back(std::bit_cast<int32_t>(weight_));
    ++summary_.weighted_rows;
  }
  starts_.push_back(std::ssize(words_));
  RaiseIdLimit(largest);
  summary_.skipped_entries += skipped_entries_;
}

void RowBuilder::SkipRow(const std::string& cause) {
  gaps_.push_back(size());
  if (summary_.skipped_rows++ > 0) return;
  summary_.first_skipped = place_;
  summary_.first_skipped_cause = cause;
}

void RowBuilder::Note(Remark remark, int64_t number) {
  if (remark == Remark::kTotals) gaps_.push_back(size());
  RowSummary::Remarks& remarks = summary_.remarks[static_cast<size_t>(remark)];
  if (remarks.count++ == 0) remarks.first = {place_.file, number};
}

void RowBuilder::CountUnreadable(size_t column, std::string_view cell) {
  RowSummary::ColumnCounts& counts = CountsOf(column);
  if (counts.unreadable++ > 0) return;
  counts.first_unreadable = place_;
  counts.first_unreadable_cell = Quoted(cell);
}

int32_t RowBuilder::NumberOfToken(const std::string& token) {
  if (summary_.tokens.size() == std::numeric_limits<int32_t>::max() - 1)
    throw BadInput("a vocabulary has at most 2^31 - 1 tokens");
  const auto [entry, is_new] = token_numbers_.try_emplace(token, summary_.tokens.size());
  if (is_new) summary_.tokens.push_back(token);
  return entry->second;
}

int32_t RowBuilder::NumberOfLabel(const RowSummary::Label& label) {
  const auto [entry, is_new] = label_numbers_.try_emplace(label.name, summary_.labels.size());
  if (is_new) summary_.labels.push_back(label);
  return entry->second;
}

RowBuilder::Renumbering RowBuilder::Absorb(const RowSummary& other, int64_t numbers_before) {
  const auto moved = [&](Place place) { return Place{place.file, place.number + numbers_before}; };
  Renumbering numbers;
  for (const std::string& token : other.tokens) numbers.tokens.push_back(NumberOfToken(token));
  for (const auto& [name, first_seen] : other.labels)
    numbers.labels.push_back(NumberOfLabel({name, moved(first_seen)}));
  if (other.tokens.empty()) summary_.id_limit = std::max(summary_.id_limit, other.id_limit);
  if (summary_.skipped_rows == 0 && other.skipped_rows > 0) {
    summary_.first_skipped = moved(other.first_skipped);
    summary_.first_skipped_cause = other.first_skipped_cause;
  }
  for (size_t kind = 0; kind < kRemarkKinds; ++kind) {
    const auto& [count, first] = other.remarks[kind];
    // A title is read from the file's start whatever the piece, so its place is right already.
    const bool is_title = static_cast<Remark>(kind) == Remark::kAboveTable;
    if (summary_.remarks[kind].count == 0 && count > 0)
      summary_.remarks[kind].first = is_title ? first : moved(first);
    summary_.remarks[kind].count += count;
  }
  for (size_t column = 0; column < other.columns.size(); ++column) {
    const RowSummary::ColumnCounts& more = other.columns[column];
    RowSummary::ColumnCounts& counts = CountsOf(column);
    if (counts.unreadable == 0) {
      counts.first_unreadable = moved(more.first_unreadable);
      counts.first_unreadable_cell = more.first_unreadable_cell;
    }
    counts.known += more.known;
    counts.unknown += more.unknown;
    counts.unreadable += more.unreadable;
  }
  summary_.weighted_rows += other.weighted_rows;
  summary_.skipped_rows += other.skipped_rows;
  summary_.skipped_entries += other.skipped_entries;
  return numbers;
}

void RowBuilder::Append(const Row& row, const Renumbering& numbers) {
  words_.push_back(HeadWord(row.values.size(), row.weight, row.is_held_out));
  words_.push_back(numbers.labels.empty() ? row.label : numbers.labels.at(row.label));
  words_.insert(words_.end(), row.ids.begin(), row.ids.end());
  if (!numbers.tokens.empty()) {
    for (int32_t& id : std::span(words_).last(row.ids.size()))
      RaiseIdLimit(id = numbers.tokens.at(id));
  }
  words_.insert(words_.end(), row.values.begin(), row.values.end());
  if (row.weight != 1) words_.push_back(std::bit_cast<int32_t>(row.weight));
  starts_.push_back(std::ssize(words_));
}

bool RowBuilder::is_full() const {
  return size() >= kChunkRows || std::ssize(gaps_) >= kChunkRows || words_.size() >= kChunkWords ||
         kept_bytes_ >= kChunkKeptBytes;
}

Rows RowBuilder::chunk(bool with_checksum) const {
  RowSummary summary{.weighted_rows = summary_.weighted_rows};
  if (with_checksum) summary.checksum = Checksum().Add(BytesOf(std::span(words_))).value();
  return {nullptr, words_, starts_, std::move(summary)};
}

void RowBuilder::ClearChunk() {
  words_.clear();
  starts_.resize(1);
  gaps_.clear();
  kept_.clear();
  kept_bytes_ = 0;
}

}  // namespace lockstep
