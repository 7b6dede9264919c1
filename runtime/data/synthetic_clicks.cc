#include "runtime/data/synthetic_clicks.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <utility>

#include "ops/tensor/storage.h"
#include "runtime/data/sampling.h"

namespace lockstep {
namespace {

// A number from -1 to 1 that `key` fixes.
float SignedUniform(uint64_t key) { return static_cast<float>(Scramble(key, 24)) * 0x1p-23F - 1; }

// Draws the ids of one field.
class ZipfIds {
 public:
  explicit ZipfIds(int64_t rows)
      : rows_(rows),
        span_(std::bit_cast<uint64_t>(static_cast<double>(rows + 1)) - kBitsOfOne),
        stride_(static_cast<uint64_t>(0.618 * static_cast<double>(rows)) + 1) {
    while (std::gcd(stride_, rows_) != 1) ++stride_;
  }

  // A double with uniform bits is about as likely in each octave, which needs no exponential.
  int32_t operator()(uint64_t key) const {
    const auto bits =
        static_cast<uint64_t>(static_cast<__uint128_t>(Scramble(key, 64)) * span_ >> 64);
    const auto rank = static_cast<uint64_t>(std::bit_cast<double>(kBitsOfOne + bits));
    return static_cast<int32_t>(rank * stride_ % rows_);
  }

 private:
  static constexpr uint64_t kBitsOfOne = std::bit_cast<uint64_t>(1.0);

  uint64_t rows_;
  uint64_t span_;
  uint64_t stride_;
};

class Clicks final : public Dataset {
 public:
  explicit Clicks(const ClickShape& shape)
      : shape_(shape),
        key_(RandomKey(shape.seed).Fork("clicks").bits()),
        columns_(shape.numbers + shape.gap),
        most_entries_(shape.numbers) {
    for (const auto& [rows, bag] : shape.fields) {
      fields_.emplace_back(rows);
      columns_ += rows;
      most_entries_ += bag;
    }
  }

  int64_t size() const override { return shape_.samples; }
  bool IsThreadSafe() const override { return true; }
  std::optional<int64_t> BytesToCopy() const override { return size() * (8 * most_entries_ + 12); }

  uint32_t Fingerprint() const override {
    uint64_t hash = Scramble(key_ + shape_.numbers, 64);
    for (const auto& [rows, bag] : shape_.fields)
      hash = Scramble(Scramble(hash + rows, 64) + bag, 64);
    return static_cast<uint32_t>(hash) | 1;
  }

  Batch Take(const Tensor& rows) const override {
    const int64_t count = rows.elements();
    const Tensor offsets = Tensor::Zeros({count + 1}, {DType::kInt64});
    const Tensor columns = Tensor::Empty({count * most_entries_}, {DType::kInt32});
    const Tensor values = Tensor::Empty(columns.shape());
    const Tensor labels = Tensor::Empty({count});
    int64_t* offset = offsets.data<int64_t>();
    float* label = labels.data<float>();
    Entries entries{columns.data<int32_t>(), values.data<float>()};
    for (const int64_t row : NumbersOf(rows)) {
      *label++ = Draw(row, entries);
      *++offset = entries.count;
    }
    return {.inputs = internal::MakeCsr({count, columns_}, offsets, columns.View({entries.count}),
                                        values.View({entries.count})),
            .labels = labels};
  }

 private:
  struct Entries {
    int32_t* columns;
    float* values;
    int64_t count = 0;
  };

  // Adds a sample's entries, and returns its label.
  float Draw(int64_t sample, Entries& entries) const {
    constexpr uint64_t kStep = 0x9E3779B97F4A7C15;
    uint64_t key = Scramble(key_ + sample * kStep, 64);
    float logit = 0;
    const auto add = [&](int64_t column, float value) {
      entries.columns[entries.count] = static_cast<int32_t>(column);
      entries.values[entries.count++] = value;
    };
    for (int64_t column = 0; column < shape_.numbers; ++column) {
      add(column, 2 * SignedUniform(key += kStep));
      logit += entries.values[entries.count - 1] * SignedUniform(~key_ + column * kStep);
    }
    for (int64_t field = 0, first = 0; const auto& [rows, bag] : shape_.fields) {
      int32_t* const ids = entries.columns + entries.count;
      for (int64_t i = 0; i < bag; ++i) ids[i] = fields_[field](key += kStep);
      if (bag > 1) std::sort(ids, ids + bag);
      for (int64_t i = 0, previous = -1; i < bag; ++i) {
        const int64_t id = ids[i];
        logit += SignedUniform(~key_ + (shape_.numbers + first + id) * kStep);
        if (std::exchange(previous, id) == id) {
          ++entries.values[entries.count - 1];
        } else {
          add(shape_.numbers + shape_.gap + first + id, 1);
        }
      }
      first += rows;
      ++field;
    }
    // The logits have a deviation of about 2, however many terms they have.
    const float sharpness = 3.5F / std::sqrt(static_cast<float>(most_entries_));
    return std::tanh(logit * sharpness / 2) > SignedUniform(key + kStep) ? 1 : 0;
  }

  const ClickShape shape_;
  const uint64_t key_;
  std::vector<ZipfIds> fields_;
  int64_t columns_;
  int64_t most_entries_;
};

}  // namespace

std::shared_ptr<const Dataset> SyntheticClicks(const ClickShape& shape) {
  return std::make_shared<Clicks>(shape);
}

}  // namespace lockstep
