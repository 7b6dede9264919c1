#include "runtime/train/feed/resident_data.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "ops/engine/allocator.h"
#include "ops/ragged/token_numbers.h"
#include "ops/shape/shape_ops.h"
#include "ops/sparse/sparse.h"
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

std::optional<ResidentData> ResidentData::IfItFits(const Dataset& data, Device device) {
  const std::optional<int64_t> bytes = data.BytesToCopy();
  if (!bytes.has_value() || std::cmp_greater(*bytes, BackendOf(device).Memory().free / 4))
    return std::nullopt;

  ResidentData copy;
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

FlatBatch ResidentData::Plan(const Tensor& rows) const {
  FlatBatch batch{.rows = rows, .lengths = Lengths(rows), .csr_columns = csr_columns_};
  if (starts_.empty()) return batch;
  std::vector<int64_t> sources;
  std::vector<int64_t> starts = {0};
  for (const int64_t row : NumbersOf(rows)) {
    const int64_t length = starts_[row + 1] - starts_[row];
    sources.push_back(starts_[row]);
    starts.push_back(batch.items += length);
    if (!columns_.defined()) batch.longest = std::max(batch.longest, length);
  }
  batch.sources = Tensor::FromVector(std::move(sources));
  batch.starts = Tensor::FromVector(std::move(starts));
  return batch;
}

void ResidentData::Gather(FlatBatch& batch) const {
  const Tensor rows = std::exchange(batch.rows, {});
  const Tensor items =
      starts_.empty()
          ? rows
          : NumberTokens(batch.starts, batch.items, std::exchange(batch.sources, {}), /*stride=*/1);
  batch.values = TakeRows(values_, items);
  if (columns_.defined()) batch.columns = TakeRows(columns_, items);
  if (labels_.defined()) batch.labels = TakeRows(labels_, labels_each_token_ ? items : rows);
}

Tensor ResidentData::Lengths(const Tensor& rows) const {
  if (starts_.empty() || columns_.defined()) return {};
  std::vector<int64_t> lengths;
  for (const int64_t row : NumbersOf(rows)) lengths.push_back(starts_[row + 1] - starts_[row]);
  return Tensor::FromVector(std::move(lengths));
}

}  // namespace lockstep
