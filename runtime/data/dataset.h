#ifndef LOCKSTEP_RUNTIME_DATA_DATASET_H_
#define LOCKSTEP_RUNTIME_DATA_DATASET_H_

#include <cstdint>

#include "ops/engine/tensor.h"
#include "ops/random/random.h"

namespace lockstep {

// One rank's part of a global batch, on the rank's device.
struct Batch {
  Tensor inputs;
  // Undefined if the data has none.
  Tensor labels;
  // For Dropout. It is off outside training.
  Noise noise;
};

// Numbered samples. Every rank holds the same data set, and takes its own rows from it.
class Dataset {
 public:
  virtual ~Dataset() = default;

  virtual int64_t size() const = 0;
  // The samples that the CPU int64 vector `rows` names, in that order, on any device.
  virtual Batch Take(const Tensor& rows) const = 0;
};

// Samples that are the rows of tensors. `inputs` is dense or CSR, and `labels` may be undefined.
class TensorDataset final : public Dataset {
 public:
  TensorDataset(Tensor inputs, Tensor labels);

  int64_t size() const override { return inputs_.size(0); }
  Batch Take(const Tensor& rows) const override;

  const Tensor& inputs() const { return inputs_; }
  const Tensor& labels() const { return labels_; }

 private:
  Tensor inputs_;
  Tensor labels_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_DATA_DATASET_H_
