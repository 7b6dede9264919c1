#include "runtime/data/device_dataset.h"

#include <algorithm>
#include <utility>

#include "ops/device/allocator.h"
#include "ops/shape/shape_ops.h"
#include "ops/sparse/sparse.h"
#include "ops/tensor/launch.h"
#include "runtime/data/gather_kernels.h"
#include "runtime/data/sampling.h"

namespace lockstep {
namespace {

constexpr int64_t kRowsAtOnce = 1 << 14;

// Concatenates one tensor of each chunk, which the chunk gives up.
template <typename Member>
Tensor Joined(std::vector<FlatBatch>& chunks, const Member& member) {
  std::vector<Tensor> parts;
  parts.reserve(chunks.size());
  for (FlatBatch& chunk : chunks) parts.push_back(std::exchange(std::invoke(member, chunk), {}));
  return parts.front().defined() ? Concatenate(parts) : Tensor();
}

}  // namespace

std::optional<DeviceDataset> DeviceDataset::IfItFits(const Dataset& data, Device device) {
  const std::optional<int64_t> bytes = data.BytesToCopy();
  if (!bytes.has_value() || std::cmp_greater(*bytes, BackendOf(device).Memory().free / 4))
    return std::nullopt;

  std::vector<FlatBatch> chunks;
  std::vector<Tensor> lengths;
  for (int64_t begin = 0; begin < data.size(); begin += kRowsAtOnce) {
    const Tensor rows = NumbersIn({begin, std::min(begin + kRowsAtOnce, data.size())});
    FlatBatch& chunk = chunks.emplace_back(FlatBatch::Of(data.Take(rows), /*for_gpu=*/true));
    if (!chunk.IsDense()) return std::nullopt;
    lengths.push_back(data.Lengths(rows));
    for (Tensor* part : chunk.Parts()) {
      const auto is_starts = [&](const FlatFeature& feature) { return part == &feature.starts; };
      if (std::ranges::none_of(chunk.features, is_starts)) *part = part->To(device);
    }
  }
  DeviceDataset copy;
  for (size_t i = 0; i < chunks.front().features.size(); ++i)
    copy.features_.push_back(Join(chunks, i));
  copy.labels_ = Joined(chunks, &FlatBatch::labels);
  copy.weights_ = Joined(chunks, &FlatBatch::weights);
  if (lengths.front().defined()) copy.lengths_ = Concatenate(lengths);
  ReleaseCachedMemory(device);

  const auto has_other_rows = [&](const Tensor& all) {
    return all.defined() && all.size(0) != data.size();
  };
  if (has_other_rows(copy.weights_)) return std::nullopt;
  copy.labels_each_token_ = has_other_rows(copy.labels_);
  const Column& inputs = copy.features_.front();
  if (!chunks.front().features.front().lengths.defined())
    return copy.labels_each_token_ ? std::nullopt : std::optional(copy);
  // With as many tokens as samples, and a sample that has none, the labels could be those of
  // either.
  if (copy.labels_.defined() && inputs.values.size(0) == data.size() &&
      std::ranges::adjacent_find(inputs.starts) != inputs.starts.end())
    return std::nullopt;
  return copy;
}

DeviceDataset::Column DeviceDataset::Join(std::vector<FlatBatch>& chunks, size_t feature) {
  const FlatFeature& first = chunks.front().features[feature];
  Column column{.name = first.name, .csr_columns = first.csr_columns};
  if (first.starts.defined()) {
    column.starts = {0};
    for (const FlatBatch& chunk : chunks) {
      const std::vector<int64_t> starts = chunk.features[feature].starts.ToVector<int64_t>();
      const int64_t before = column.starts.back();
      for (size_t i = 1; i < starts.size(); ++i) column.starts.push_back(before + starts[i]);
    }
  }
  column.columns =
      Joined(chunks, [&](FlatBatch& chunk) -> Tensor& { return chunk.features[feature].columns; });
  column.values =
      Joined(chunks, [&](FlatBatch& chunk) -> Tensor& { return chunk.features[feature].values; });
  return column;
}

FlatBatch DeviceDataset::Plan(const Tensor& rows) const {
  FlatBatch batch{.rows = rows};
  for (const Column& column : features_) batch.features.push_back(PlanFeature(column, rows));
  return batch;
}

FlatFeature DeviceDataset::PlanFeature(const Column& column, const Tensor& rows) {
  FlatFeature feature{.name = column.name, .csr_columns = column.csr_columns};
  if (column.starts.empty()) return feature;
  std::vector<int64_t> sources;
  std::vector<int64_t> lengths;
  std::vector<int64_t> starts = {0};
  for (const int64_t row : NumbersOf(rows)) {
    sources.push_back(column.starts[row]);
    lengths.push_back(column.starts[row + 1] - column.starts[row]);
    starts.push_back(feature.items += lengths.back());
  }
  if (!column.columns.defined()) {
    feature.bounds = internal::LengthBounds::Of(lengths);
    feature.lengths = Tensor::FromVector(std::move(lengths));
  }
  feature.sources = Tensor::FromVector(std::move(sources));
  feature.starts = Tensor::FromVector(std::move(starts));
  return feature;
}

void DeviceDataset::Gather(FlatBatch& batch) const {
  const Tensor rows = std::exchange(batch.rows, {});
  bool has_labels = false;
  for (size_t i = 0; i < features_.size(); ++i) {
    const Column& column = features_[i];
    if (!column.values.defined()) continue;
    FlatFeature& feature = batch.features[i];
    const Tensor sources = std::exchange(feature.sources, {});
    kernels::GatherBatch kernel{.samples = rows.size(0),
                                .rows = rows.data<int64_t>(),
                                .starts = DataOrNull<int64_t>(feature.starts),
                                .sources = DataOrNull<int64_t>(sources)};
    const auto take = [&](int part, const Tensor& all, bool is_by_item) {
      if (!all.defined()) return Tensor();
      Tensor taken = Tensor::Empty(all.shape().With(0, is_by_item ? feature.items : rows.size(0)),
                                   all.options());
      kernel.parts[part] = {.from = all.bytes(),
                            .to = taken.bytes(),
                            .elements = taken.elements(),
                            .width = all.shape().Product(1, all.rank()),
                            .has_8_byte_elements = SizeOf(all.dtype()) == 8,
                            .is_by_item = is_by_item};
      kernel.most_elements = std::max(kernel.most_elements, taken.elements());
      return taken;
    };
    feature.columns = take(0, column.columns, /*is_by_item=*/true);
    feature.values = take(1, column.values, /*is_by_item=*/!column.starts.empty());
    // The labels and weights go with the first feature's launch.
    if (!std::exchange(has_labels, true)) {
      batch.labels = take(2, labels_, /*is_by_item=*/labels_each_token_);
      batch.weights = take(3, weights_, /*is_by_item=*/false);
    }
    Launch(rows.device(), kernel);
  }
}

Tensor DeviceDataset::Lengths(const Tensor& rows) const {
  return lengths_.defined() ? TakeRows(lengths_, rows) : Tensor();
}

}  // namespace lockstep
