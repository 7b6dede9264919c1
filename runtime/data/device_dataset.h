#ifndef LOCKSTEP_RUNTIME_DATA_DEVICE_DATASET_H_
#define LOCKSTEP_RUNTIME_DATA_DEVICE_DATASET_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "runtime/data/flat_batch.h"

namespace lockstep {

// A copy of a data set on the device. The host keeps only the rows' sizes, so that it knows a
// batch's shapes with nothing read back.
class DeviceDataset {
 public:
  // Empty unless `data` may be copied, and would take at most a quarter of the free memory.
  static std::optional<DeviceDataset> IfItFits(const Dataset& data, Device device);

  // The host's part: a batch that only says what to gather. Threads may call it.
  FlatBatch Plan(const Tensor& rows) const;
  // Completes such a batch, once it is on the device, in one launch.
  void Gather(FlatBatch& batch) const;

  // Undefined unless it holds sequences.
  Tensor Lengths(const Tensor& rows) const;

 private:
  Tensor columns_;
  Tensor values_;
  Tensor labels_;
  // Of each row's items. Empty for dense rows.
  std::vector<int64_t> starts_;
  int64_t csr_columns_ = 0;
  bool labels_each_token_ = false;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_DATA_DEVICE_DATASET_H_
