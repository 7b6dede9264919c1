#include "runtime/data/split_columns.h"

#include <algorithm>
#include <numeric>
#include <span>
#include <utility>

#include "ops/primitives/cpu/host_loop.h"
#include "ops/tensor/storage.h"

namespace lockstep {
namespace {

// Takes ranges of columns off the front of a CSR matrix's rows.
class ColumnCutter {
 public:
  explicit ColumnCutter(const Tensor& x)
      : offsets_(internal::CsrOffsets(x).data<int64_t>()),
        columns_(internal::CsrColumns(x).data<int32_t>()),
        values_(internal::StoredValues(x).data<float>()),
        next_(offsets_, offsets_ + x.size(0)) {}

  Tensor CutDense(Range range) {
    const Tensor dense = Tensor::Zeros({std::ssize(next_), range.size()});
    float* const to = dense.data<float>();
    ForEachRow([&](int64_t row) {
      for (int64_t& i = next_[row]; i < offsets_[row + 1] && columns_[i] < range.end; ++i)
        to[row * range.size() + columns_[i] - range.begin] = values_[i];
    });
    return dense;
  }

  Tensor CutCsr(Range range) {
    const int64_t rows = std::ssize(next_);
    const Tensor offsets = Tensor::Empty({rows + 1}, {DType::kInt64});
    int64_t* const starts = offsets.data<int64_t>();
    starts[0] = 0;
    ForEachRow([&](int64_t row) {
      const std::span rest(columns_ + next_[row], columns_ + offsets_[row + 1]);
      const bool takes_all = rest.empty() || rest.back() < range.end;
      starts[row + 1] =
          takes_all ? std::ssize(rest) : std::ranges::lower_bound(rest, range.end) - rest.begin();
    });
    std::partial_sum(starts, starts + rows + 1, starts);
    const Tensor columns = Tensor::Empty({starts[rows]}, {DType::kInt32});
    const Tensor values = Tensor::Empty(columns.shape());
    ForEachRow(
        [&, to_columns = columns.data<int32_t>(), to_values = values.data<float>()](int64_t row) {
          const int64_t count = starts[row + 1] - starts[row];
          const int64_t from = std::exchange(next_[row], next_[row] + count);
          const auto first = static_cast<int32_t>(range.begin);
          int32_t* const to = to_columns + starts[row];
#pragma omp simd
          for (int64_t i = 0; i < count; ++i) to[i] = columns_[from + i] - first;
          std::copy_n(values_ + from, count, to_values + starts[row]);
        });
    return internal::MakeCsr({rows, range.size()}, offsets, columns, values);
  }

 private:
  template <typename Visit>
  void ForEachRow(const Visit& visit) const {
    cpu::ForEachShareOnHost(std::ssize(next_), /*cost=*/64, [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) visit(row);
    });
  }

  const int64_t* const offsets_;
  const int32_t* const columns_;
  const float* const values_;
  // Each row's first entry that has not been taken.
  std::vector<int64_t> next_;
};

class SplitDataset final : public Dataset {
 public:
  SplitDataset(std::shared_ptr<const Dataset> whole, std::vector<ColumnRange> ranges)
      : whole_(std::move(whole)), ranges_(std::move(ranges)) {}

  int64_t size() const override { return whole_->size(); }
  uint32_t Fingerprint() const override { return whole_->Fingerprint(); }
  void Prefetch(int64_t begin, int64_t end) const override { whole_->Prefetch(begin, end); }
  bool IsThreadSafe() const override { return whole_->IsThreadSafe(); }

  std::optional<int64_t> BytesToCopy() const override {
    std::optional<int64_t> bytes = whole_->BytesToCopy();
    for (const auto& [feature, columns, is_dense] : ranges_) {
      if (bytes.has_value()) *bytes += size() * (is_dense ? 4 * columns.size() : 8);
    }
    return bytes;
  }

  Batch Take(const Tensor& rows) const override {
    Batch batch = whole_->Take(rows);
    const Tensor x = std::exchange(batch.inputs, {});
    ColumnCutter cutter(x);
    for (const auto& [feature, columns, is_dense] : ranges_) {
      if (columns.size() > 0)
        batch.features.Set({feature, is_dense ? cutter.CutDense(columns) : cutter.CutCsr(columns)});
    }
    return batch;
  }

 private:
  const std::shared_ptr<const Dataset> whole_;
  const std::vector<ColumnRange> ranges_;
};

}  // namespace

std::shared_ptr<const Dataset> SplitColumns(std::shared_ptr<const Dataset> data,
                                            std::vector<ColumnRange> ranges) {
  return std::make_shared<SplitDataset>(std::move(data), std::move(ranges));
}

}  // namespace lockstep
