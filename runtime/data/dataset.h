#ifndef LOCKSTEP_RUNTIME_DATA_DATASET_H_
#define LOCKSTEP_RUNTIME_DATA_DATASET_H_

#include <cstdint>
#include <optional>

#include "ops/norm/batch_norm.h"
#include "ops/ragged/ragged.h"
#include "ops/random/random.h"
#include "ops/tensor/tensor.h"

namespace [[gnu::visibility("default")]] lockstep {

// One rank's part of a global batch, on the rank's device.
struct Batch {
  Tensor inputs;
  // Undefined if the data has none.
  Tensor labels;
  // For Dropout. It is off outside training.
  Noise noise;
  // For sequences, the int64 number of tokens in each, on the CPU. `inputs` then has a row a token.
  Tensor lengths;
  // For BatchNorm, and null outside training. So that all ranks call it, a model with buffers is
  // also given the batches of which its rank has no sample.
  SumOverBatch sum_over_ranks;

  Ragged sequences() const { return {inputs, lengths}; }
};

// Numbered samples. Every rank holds the same data set, and takes its own rows from it.
class Dataset {
 public:
  virtual ~Dataset() = default;

  virtual int64_t size() const = 0;
  // The samples that the CPU int64 vector `rows` names, in that order, on any device.
  virtual Batch Take(const Tensor& rows) const = 0;
  // For sequences, the Batch::lengths of those samples, by which ranks get equal shares of the
  // work.
  virtual Tensor Lengths(const Tensor& /*rows*/) const { return {}; }
  // A checksum of the samples, which ranks and resumed runs compare. With none, only sizes are.
  virtual uint32_t Fingerprint() const { return 0; }
  // A hint that the samples from `begin` to `end` will soon be taken, for data on a disk.
  virtual void Prefetch(int64_t /*begin*/, int64_t /*end*/) const {}
  // Whether threads may call it at once. The trainer can then take a batch during the step before.
  virtual bool IsThreadSafe() const { return false; }
  // About the size of all samples as tensors, if Take only ever picks among fixed ones. The trainer
  // may then keep a copy on the GPU, and put its batches together there.
  virtual std::optional<int64_t> BytesToCopy() const { return std::nullopt; }
};

// Samples that are the rows of tensors. `inputs` is dense or CSR, and `labels` may be undefined.
class TensorDataset final : public Dataset {
 public:
  TensorDataset(Tensor inputs, Tensor labels);

  int64_t size() const override { return inputs_.size(0); }
  Batch Take(const Tensor& rows) const override;
  uint32_t Fingerprint() const override;
  bool IsThreadSafe() const override;
  std::optional<int64_t> BytesToCopy() const override;

  const Tensor& inputs() const { return inputs_; }
  const Tensor& labels() const { return labels_; }

 private:
  Tensor inputs_;
  Tensor labels_;
};

class SequenceDataset final : public Dataset {
 public:
  // With a row of `labels` for each sequence, or undefined labels.
  SequenceDataset(Ragged inputs, Tensor labels);
  // With labels for each token.
  SequenceDataset(Ragged inputs, const Ragged& labels);

  int64_t size() const override { return inputs_.size(); }
  Batch Take(const Tensor& rows) const override;
  Tensor Lengths(const Tensor& rows) const override;
  uint32_t Fingerprint() const override;
  bool IsThreadSafe() const override;
  std::optional<int64_t> BytesToCopy() const override;

  const Ragged& inputs() const { return inputs_; }
  const Tensor& labels() const { return labels_; }

 private:
  Ragged inputs_;
  Tensor labels_;
  bool labels_each_token_ = false;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_DATA_DATASET_H_
