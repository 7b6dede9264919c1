#include "runtime/ingest/row_datasets.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <utility>

#include "ops/primitives/cpu/host_loop.h"
#include "ops/tensor/storage.h"

namespace lockstep {
namespace {

// The rough work of finding or copying a row, from which a batch picks its number of threads.
constexpr int64_t kCostOfARow = 64;

class RowDataset : public Dataset {
 public:
  RowDataset(std::shared_ptr<const Rows> rows, Numbering ids, std::optional<RowLabels> labels)
      : rows_(std::move(rows)), ids_(std::move(ids)), labels_(std::move(labels)) {}

  int64_t size() const override { return rows_->size(); }
  uint32_t Fingerprint() const override { return rows_->summary().checksum; }
  void Prefetch(int64_t begin, int64_t end) const override { rows_->Prefetch(begin, end); }
  bool IsThreadSafe() const override { return true; }
  // Twice the rows' size, since a batch may add a value to each id, or a label to each token.
  std::optional<int64_t> BytesToCopy() const override { return 2 * rows_->words().size_bytes(); }

 protected:
  // Shuffled rows are far apart in memory, so each is prefetched a few rows before its turn.
  std::vector<Row> Find(const Tensor& numbers) const {
    constexpr size_t kAhead = 8;
    rows_->RequireIntact();
    const std::span<const int64_t> wanted = NumbersOf(numbers);
    const std::span<const int64_t> starts = rows_->starts();
    std::vector<Row> found(wanted.size());
    cpu::ForEachShareOnHost(std::ssize(wanted), kCostOfARow, [&](size_t begin, size_t end) {
      for (size_t i = begin; i < end; ++i) {
        if (i + 2 * kAhead < end) {
          __builtin_prefetch(&starts[wanted[i + 2 * kAhead]]);
          const size_t start = starts[wanted[i + kAhead]];
          if (start < rows_->words().size()) __builtin_prefetch(&rows_->words()[start]);
        }
        const Row& row = found[i] = (*rows_)[wanted[i]];
        for (size_t word = 15; word < std::min<size_t>(row.ids.size(), 128); word += 16)
          __builtin_prefetch(&row.ids[word]);
      }
    });
    return found;
  }

  static void Copy(std::span<const int32_t> numbers, const Numbering& numbering, int32_t* to) {
    uint32_t largest = 0;
#pragma omp simd reduction(max : largest)
    for (size_t i = 0; i < numbers.size(); ++i)
      largest = std::max(largest, static_cast<uint32_t>(to[i] = numbers[i]));
    if (!numbers.empty() && largest >= numbering.count) throw Rows::Damage();
    for (size_t i = 0; !numbering.renumbered.empty() && i < numbers.size(); ++i)
      to[i] = numbering.renumbered[to[i]];
  }

  // Gives the ids, and sets `offsets` to each row's first and to their number.
  Tensor JoinIds(const std::vector<Row>& rows, int64_t* offsets) const {
    offsets[0] = 0;
    for (size_t i = 0; i < rows.size(); ++i) offsets[i + 1] = offsets[i] + std::ssize(rows[i].ids);
    const Tensor ids = Tensor::Empty({offsets[rows.size()]}, {DType::kInt32});
    int32_t* const to = ids.data<int32_t>();
    cpu::ForEachShareOnHost(std::ssize(rows), kCostOfARow, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) Copy(rows[i].ids, ids_, to + offsets[i]);
    });
    return ids;
  }

  Tensor LabelsOf(const std::vector<Row>& rows) const {
    if (!labels_.has_value()) return {};
    std::vector<int32_t> words(rows.size());
    std::ranges::transform(rows, words.begin(), &Row::label);
    if (labels_->classes.has_value()) Copy(words, *labels_->classes, words.data());
    if (labels_->dtype == DType::kInt32) return Tensor::FromVector(std::move(words));
    const bool are_classes = labels_->classes.has_value();
    const double scale = labels_->scale;
    std::vector<float> numbers(rows.size());
    std::ranges::transform(words, numbers.begin(), [&](int32_t word) {
      return static_cast<float>(are_classes ? word : std::bit_cast<float>(word) / scale);
    });
    return Tensor::FromVector(std::move(numbers));
  }

  Tensor WeightsOf(const std::vector<Row>& rows) const {
    if (rows_->summary().weighted_rows == 0) return {};
    std::vector<float> weights(rows.size());
    std::ranges::transform(rows, weights.begin(), &Row::weight);
    return Tensor::FromVector(std::move(weights));
  }

  const std::shared_ptr<const Rows> rows_;
  const Numbering ids_;

 private:
  const std::optional<RowLabels> labels_;
};

class FeatureRows final : public RowDataset {
 public:
  FeatureRows(std::shared_ptr<const Rows> rows, int64_t features, std::vector<Scaling> scalings,
              std::optional<RowLabels> labels)
      : RowDataset(std::move(rows), {features}, std::move(labels)),
        scalings_(std::move(scalings)) {}

  Batch Take(const Tensor& numbers) const override {
    const std::vector<Row> rows = Find(numbers);
    const Tensor offsets = Tensor::Empty({std::ssize(rows) + 1}, {DType::kInt64});
    const Tensor columns = JoinIds(rows, offsets.data<int64_t>());
    const Tensor values = Tensor::Empty(columns.shape());
    const int64_t* const starts = offsets.data<int64_t>();
    cpu::ForEachShareOnHost(std::ssize(rows), kCostOfARow, [&](int64_t begin, int64_t end) {
      float* value = values.data<float>() + starts[begin];
      std::fill_n(value, starts[end] - starts[begin], 1);
      for (const Row& row : std::span(rows).subspan(begin, end - begin)) {
        std::ranges::transform(row.values, value, std::bit_cast<float, int32_t>);
        for (size_t i = 0; i < row.ids.size() && row.ids[i] < std::ssize(scalings_); ++i)
          value[i] = Scaled(value[i], scalings_[row.ids[i]]);
        value += row.ids.size();
      }
    });
    return {.inputs = internal::MakeCsr({std::ssize(rows), ids_.count}, offsets, columns, values),
            .labels = LabelsOf(rows),
            .weights = WeightsOf(rows)};
  }

 private:
  static float Scaled(float value, const Scaling& scaling) {
    // Far beyond any training value, and small enough to square.
    constexpr double kLargest = 1e9;
    if (std::isinf(value)) return std::copysign(3.0F, value);
    return static_cast<float>(
        std::clamp((value - scaling.mean) * scaling.factor, -kLargest, kLargest));
  }

  const std::vector<Scaling> scalings_;
};

class TokenRows final : public RowDataset {
 public:
  using RowDataset::RowDataset;

  Batch Take(const Tensor& numbers) const override {
    const std::vector<Row> rows = Find(numbers);
    std::vector<int64_t> offsets(rows.size() + 1);
    return {.inputs = JoinIds(rows, offsets.data()),
            .labels = LabelsOf(rows),
            .lengths = LengthsOf(rows),
            .weights = WeightsOf(rows)};
  }

  Tensor Lengths(const Tensor& numbers) const override { return LengthsOf(Find(numbers)); }

 private:
  static Tensor LengthsOf(const std::vector<Row>& rows) {
    std::vector<int64_t> lengths(rows.size());
    std::ranges::transform(rows, lengths.begin(), [](const Row& row) { return row.ids.size(); });
    return Tensor::FromVector(std::move(lengths));
  }
};

class ImageRows final : public RowDataset {
 public:
  ImageRows(std::shared_ptr<const Rows> rows, Shape image, std::optional<RowLabels> labels)
      : RowDataset(std::move(rows), {}, std::move(labels)), image_(std::move(image)) {}

  std::optional<int64_t> BytesToCopy() const override {
    return sizeof(float) * rows_->words().size_bytes();
  }

  Batch Take(const Tensor& numbers) const override {
    const std::vector<Row> rows = Find(numbers);
    const Tensor images = Tensor::Empty(image_.Inserting(0, std::ssize(rows)));
    const size_t size = image_.elements();
    float* pixel = images.data<float>();
    for (const Row& row : rows) {
      if (row.ids.size_bytes() < size) throw Rows::Damage();
      const auto* const bytes = reinterpret_cast<const uint8_t*>(row.ids.data());
      pixel = std::transform(bytes, bytes + size, pixel, [](float byte) { return byte / 255; });
    }
    return {.inputs = images, .labels = LabelsOf(rows)};
  }

 private:
  const Shape image_;
};

class WindowRows final : public RowDataset {
 public:
  WindowRows(std::shared_ptr<const Rows> rows, Numbering tokens, Range positions, int64_t window)
      : RowDataset(std::move(rows), std::move(tokens), std::nullopt),
        positions_(positions),
        window_(window) {}

  int64_t size() const override { return (positions_.size() - 2) / window_ + 1; }

  uint32_t Fingerprint() const override { return RowDataset::Fingerprint() + positions_.end; }

  void Prefetch(int64_t begin, int64_t end) const override {
    rows_->RequireIntact();
    rows_->Prefetch(rows_->RowOfId(InputsOf(begin).begin),
                    std::min(rows_->RowOfId(InputsOf(end - 1).end) + 1, rows_->size()));
  }

  Batch Take(const Tensor& numbers) const override {
    rows_->RequireIntact();
    std::vector<int32_t> inputs;
    std::vector<int32_t> labels;
    for (const int64_t number : NumbersOf(numbers)) {
      const Range range = InputsOf(number);
      const std::vector<int32_t> tokens = TokensAt({range.begin, range.end + 1});
      inputs.insert(inputs.end(), tokens.begin(), tokens.end() - 1);
      labels.insert(labels.end(), tokens.begin() + 1, tokens.end());
    }
    return {.inputs = Tensor::FromVector(std::move(inputs)),
            .labels = Tensor::FromVector(std::move(labels)),
            .lengths = Lengths(numbers)};
  }

  Tensor Lengths(const Tensor& numbers) const override {
    const Tensor lengths = numbers.Clone();
    for (int64_t& number : NumbersOf(lengths)) number = InputsOf(number).size();
    return lengths;
  }

 private:
  Range InputsOf(int64_t number) const {
    const int64_t begin = positions_.begin + number * window_;
    return {begin, std::min(begin + window_, positions_.end - 1)};
  }

  std::vector<int32_t> TokensAt(Range positions) const {
    std::vector<int32_t> tokens(positions.size());
    for (int64_t row = rows_->RowOfId(positions.begin), at = positions.begin; at < positions.end;
         ++row) {
      if (row == rows_->size()) throw Rows::Damage();
      std::span<const int32_t> ids = (*rows_)[row].ids;
      const int64_t passed = at - rows_->IdsBefore(row);
      if (passed < 0 || passed > std::ssize(ids)) throw Rows::Damage();
      ids = ids.subspan(passed, std::min(std::ssize(ids) - passed, positions.end - at));
      Copy(ids, ids_, tokens.data() + (at - positions.begin));
      at += std::ssize(ids);
    }
    return tokens;
  }

  const Range positions_;
  const int64_t window_;
};

}  // namespace

std::shared_ptr<const Dataset> CsrDataset(std::shared_ptr<const Rows> rows, int64_t features,
                                          std::vector<Scaling> scalings,
                                          std::optional<RowLabels> labels) {
  return std::make_shared<FeatureRows>(std::move(rows), features, std::move(scalings),
                                       std::move(labels));
}

DataSplit SplitAsMarked(const Rows& rows, const std::shared_ptr<const Dataset>& data) {
  std::vector<int64_t> held_out;
  for (int64_t row = 0; row < rows.size(); ++row) {
    if (rows[row].is_held_out) held_out.push_back(row);
  }
  return HoldOutRows(data, std::move(held_out));
}

std::shared_ptr<const Dataset> TokenDataset(std::shared_ptr<const Rows> rows, Numbering tokens,
                                            std::optional<RowLabels> labels) {
  return std::make_shared<TokenRows>(std::move(rows), std::move(tokens), std::move(labels));
}

std::shared_ptr<const Dataset> ImageDataset(std::shared_ptr<const Rows> rows, Shape image,
                                            std::optional<RowLabels> labels) {
  return std::make_shared<ImageRows>(std::move(rows), std::move(image), std::move(labels));
}

std::shared_ptr<const Dataset> WindowDataset(std::shared_ptr<const Rows> rows, Numbering tokens,
                                             Range positions, int64_t window) {
  return std::make_shared<WindowRows>(std::move(rows), std::move(tokens), positions, window);
}

}  // namespace lockstep
