#include "runtime/data/device_dataset.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "ops/device/allocator.h"
#include "ops/shape/shape_ops.h"
#include "ops/tensor/launch.h"
#include "runtime/data/gather_kernels.h"
#include "runtime/data/sampling.h"

namespace lockstep {
namespace {

constexpr int64_t kRowsAtOnce = 1 << 14;

Tensor Joined(std::vector<FlatBatch>& chunks, Tensor FlatBatch::* member) {
  std::vector<Tensor> parts;
  parts.reserve(chunks.size());
  for (FlatBatch& chunk : chunks) parts.push_back(std::exchange(chunk.*member, {}));
  return parts.front().defined() ? Concatenate(parts) : Tensor();
}

}  // namespace

std::optional<DeviceDataset> DeviceDataset::IfItFits(const Dataset& data, Device device) {
  const std::optional<int64_t> bytes = data.BytesToCopy();
  if (!bytes.has_value() || std::cmp_greater(*bytes, BackendOf(device).Memory().free / 4))
    return std::nullopt;

  DeviceDataset copy;
  std::vector<FlatBatch> chunks;
  bool has_empty_row = false;
  for (int64_t begin = 0; begin < data.size(); begin += kRowsAtOnce) {
    const Tensor rows = NumbersIn({begin, std::min(begin + kRowsAtOnce, data.size())});
    FlatBatch& chunk = chunks.emplace_back(FlatBatch::Of(data.Take(rows), /*for_gpu=*/true));
    if (!chunk.IsDense()) return std::nullopt;
    if (chunk.starts.defined()) {
      const std::vector<int64_t> starts = std::exchange(chunk.starts, {}).ToVector<int64_t>();
      has_empty_row = has_empty_row || std::ranges::adjacent_find(starts) != starts.end();
      if (begin == 0) copy.starts_ = {0};
      const int64_t before = copy.starts_.back();
      for (size_t i = 1; i < starts.size(); ++i) copy.starts_.push_back(before + starts[i]);
    }
    for (Tensor* part : chunk.Parts()) *part = part->To(device);
  }
  copy.columns_ = Joined(chunks, &FlatBatch::columns);
  copy.values_ = Joined(chunks, &FlatBatch::values);
  copy.labels_ = Joined(chunks, &FlatBatch::labels);
  copy.csr_columns_ = chunks.front().csr_columns;
  ReleaseCachedMemory(device);

  if (chunks.front().lengths.defined() && copy.labels_.defined()) {
    // With as many tokens as rows, the labels could be those of either.
    if (has_empty_row && copy.values_.size(0) == data.size()) return std::nullopt;
    copy.labels_each_token_ = copy.labels_.size(0) != data.size();
  }
  return copy;
}

FlatBatch DeviceDataset::Plan(const Tensor& rows) const {
  FlatBatch batch{.rows = rows, .lengths = Lengths(rows), .csr_columns = csr_columns_};
  if (starts_.empty()) return batch;
  std::vector<int64_t> sources;
  std::vector<int64_t> starts = {0};
  for (const int64_t row : NumbersOf(rows)) {
    sources.push_back(starts_[row]);
    starts.push_back(batch.items += starts_[row + 1] - starts_[row]);
  }
  if (batch.lengths.defined()) batch.bounds = internal::LengthBounds::Of(NumbersOf(batch.lengths));
  batch.sources = Tensor::FromVector(std::move(sources));
  batch.starts = Tensor::FromVector(std::move(starts));
  return batch;
}

void DeviceDataset::Gather(FlatBatch& batch) const {
  const Tensor rows = std::exchange(batch.rows, {});
  const Tensor sources = std::exchange(batch.sources, {});
  kernels::GatherBatch kernel{.samples = rows.size(0),
                              .rows = rows.data<int64_t>(),
                              .starts = DataOrNull<int64_t>(batch.starts),
                              .sources = DataOrNull<int64_t>(sources)};
  const auto take = [&](int part, const Tensor& all, bool is_by_item) {
    if (!all.defined()) return Tensor();
    Tensor taken =
        Tensor::Empty(all.shape().With(0, is_by_item ? batch.items : rows.size(0)), all.options());
    kernel.parts[part] = {.from = all.bytes(),
                          .to = taken.bytes(),
                          .elements = taken.elements(),
                          .width = all.shape().Product(1, all.rank()),
                          .has_8_byte_elements = SizeOf(all.dtype()) == 8,
                          .is_by_item = is_by_item};
    kernel.most_elements = std::max(kernel.most_elements, taken.elements());
    return taken;
  };
  batch.columns = take(0, columns_, /*is_by_item=*/true);
  batch.values = take(1, values_, /*is_by_item=*/!starts_.empty());
  batch.labels = take(2, labels_, /*is_by_item=*/labels_each_token_);
  Launch(values_.device(), kernel);
}

Tensor DeviceDataset::Lengths(const Tensor& rows) const {
  if (starts_.empty() || columns_.defined()) return {};
  std::vector<int64_t> lengths;
  for (const int64_t row : NumbersOf(rows)) lengths.push_back(starts_[row + 1] - starts_[row]);
  return Tensor::FromVector(std::move(lengths));
}

}  // namespace lockstep
