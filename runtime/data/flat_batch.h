#ifndef LOCKSTEP_RUNTIME_DATA_FLAT_BATCH_H_
#define LOCKSTEP_RUNTIME_DATA_FLAT_BATCH_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "ops/ragged/device_lengths.h"
#include "runtime/data/batch.h"

namespace lockstep {

// One input of a FlatBatch. An item is an entry of a CSR matrix, or a token of a sequence.
struct FlatFeature {
  // The feature's name, which is empty for Batch::inputs.
  std::string name;
  // Where each sample's items start in `columns` and `values`. Undefined for a dense input.
  Tensor starts;
  Tensor columns;
  Tensor values;
  // Until DeviceDataset gathers the batch: where each sample's items start in the data set.
  Tensor sources;

  // This member and those below stay on the host.
  Tensor lengths;
  internal::LengthBounds bounds;
  int64_t items = 0;
  int64_t csr_columns = 0;
};

// A batch taken apart into plain tensors, so that they can be copied together. Any may be
// undefined.
struct FlatBatch {
  // CSR inputs and sequences are taken apart only `for_gpu`. A CPU uses them as they are. Throws
  // if weights on the CPU are negative or not finite.
  static FlatBatch Of(const Batch& batch, bool for_gpu);
  Batch Whole() const;

  // The tensors that are defined and belong on the device.
  std::vector<Tensor*> Parts();
  // Whether all Parts are dense, which they are not with sparse labels or row-sparse inputs.
  bool IsDense();
  void MoveTo(Device device);

  // Batch::inputs first, and then Batch::features.
  std::vector<FlatFeature> features;
  Tensor labels;
  Tensor weights;
  Noise noise;
  // Until DeviceDataset gathers the batch: the samples' rows in the data set.
  Tensor rows;
};

// Throws BadInput, naming `owner`, unless `weights` is a dense vector of finite numbers of 0 or
// more.
void RequireSampleWeights(std::string_view owner, const Tensor& weights);

// A copy of `batch` on `device`. The lengths of sequences stay on the CPU.
Batch MoveBatch(const Batch& batch, Device device);

// A batch with the features, types and row shapes of `like`, and no sample.
Batch WithNoSamples(const Batch& like);

// Whether two batches hold the very same tensors, and not just equal ones.
bool HaveSameTensors(const Batch& first, const Batch& second);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_DATA_FLAT_BATCH_H_
