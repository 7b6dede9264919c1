#ifndef LOCKSTEP_RUNTIME_DATA_FLAT_BATCH_H_
#define LOCKSTEP_RUNTIME_DATA_FLAT_BATCH_H_

#include <cstdint>
#include <vector>

#include "ops/ragged/device_lengths.h"
#include "runtime/data/dataset.h"

namespace lockstep {

// A batch taken apart, so that its tensors can be moved together. Any of them may be undefined.
struct FlatBatch {
  // With `for_gpu`, sequences are checked and get their `starts`.
  static FlatBatch Of(const Batch& batch, bool for_gpu);
  Batch Whole() const;

  // Those that are defined, and belong on the device.
  std::vector<Tensor*> Parts();
  // Whether they are all dense.
  bool IsDense();

  // Where each row's items start in `columns` and `values`: entries of CSR, or tokens.
  Tensor starts;
  Tensor columns;
  Tensor values;
  Tensor labels;
  Noise noise;
  // Until it is gathered from DeviceDataset: its rows there, and where their items start.
  Tensor rows;
  Tensor sources;

  // On the host.
  Tensor lengths;
  internal::LengthBounds bounds;
  int64_t items = 0;
  int64_t csr_columns = 0;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_DATA_FLAT_BATCH_H_
