#ifndef LOCKSTEP_RUNTIME_DATA_DEVICE_DATASET_H_
#define LOCKSTEP_RUNTIME_DATA_DEVICE_DATASET_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "runtime/data/dataset.h"
#include "runtime/data/flat_batch.h"

namespace lockstep {

// A copy of a data set on the device. The host keeps only the samples' sizes, so that it knows a
// batch's shapes with nothing read back.
class DeviceDataset {
 public:
  // Copies `data` to the device, if the data set allows that and would take at most a quarter of
  // the free memory. Otherwise returns nullopt.
  static std::optional<DeviceDataset> IfItFits(const Dataset& data, Device device);

  // The host's share of taking `rows`: a batch that only says what to gather. Any thread may call
  // it.
  FlatBatch Plan(const Tensor& rows) const;
  // Completes a batch from Plan once it is on the device, in one launch for each feature.
  void Gather(FlatBatch& batch) const;
  // What the data set's own Lengths gives.
  Tensor Lengths(const Tensor& rows) const;

 private:
  // One input of all samples, as FlatFeature has it.
  struct Column {
    std::string name;
    Tensor columns;
    Tensor values;
    // Where each sample's items start. Empty for a dense input.
    std::vector<int64_t> starts;
    int64_t csr_columns = 0;
  };

  static Column Join(std::vector<FlatBatch>& chunks, size_t feature);
  static FlatFeature PlanFeature(const Column& column, const Tensor& rows);

  std::vector<Column> features_;
  Tensor labels_;
  Tensor weights_;
  // The sequences' lengths, which stay on the host.
  Tensor lengths_;
  // Whether the labels have a row for each token of Batch::inputs, and not for each sample.
  bool labels_each_token_ = false;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_DATA_DEVICE_DATASET_H_
