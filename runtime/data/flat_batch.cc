#include "runtime/data/flat_batch.h"

#include <algorithm>

#include "ops/tensor/tensor_state.h"

namespace lockstep {

FlatBatch FlatBatch::Of(const Batch& batch, bool for_gpu) {
  FlatBatch flat{.values = batch.inputs,
                 .labels = batch.labels,
                 .noise = batch.noise,
                 .lengths = batch.lengths};
  if (!for_gpu) return flat;
  if (batch.lengths.defined()) {
    const internal::DeviceLengths lengths = batch.sequences().on_device();
    flat.starts = lengths.starts;
    flat.bounds = lengths.bounds;
  } else if (const auto& csr = batch.inputs.state().csr) {
    flat.starts = csr->offsets;
    flat.columns = csr->columns;
    flat.values = batch.inputs.state().values;
    flat.csr_columns = batch.inputs.size(1);
  }
  if (flat.starts.defined()) flat.items = flat.values.size(0);
  return flat;
}

Batch FlatBatch::Whole() const {
  const Tensor inputs = columns.defined() ? internal::MakeCsr({starts.size(0) - 1, csr_columns},
                                                              starts, columns, values)
                                          : values;
  return {inputs, labels, noise, lengths};
}

std::vector<Tensor*> FlatBatch::Parts() {
  std::vector parts = {&starts, &columns, &values, &labels, &noise.positions, &rows, &sources};
  std::erase_if(parts, [](const Tensor* part) { return !part->defined(); });
  return parts;
}

bool FlatBatch::IsDense() {
  return std::ranges::all_of(Parts(),
                             [](const Tensor* part) { return part->storage() == Storage::kDense; });
}

}  // namespace lockstep
