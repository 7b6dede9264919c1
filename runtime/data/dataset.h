#ifndef LOCKSTEP_RUNTIME_DATA_DATASET_H_
#define LOCKSTEP_RUNTIME_DATA_DATASET_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "runtime/data/batch.h"

namespace [[gnu::visibility("default")]] lockstep {

// Numbered samples. Every rank holds the same data set, and takes its own rows from it.
class Dataset {
 public:
  virtual ~Dataset() = default;

  virtual int64_t size() const = 0;
  // The samples that the CPU int64 vector `rows` names, in that order, on any device.
  virtual Batch Take(const Tensor& rows) const = 0;
  // For sequences, the int64 number of tokens in each of those samples, by which ranks get equal
  // shares of the work. Otherwise undefined.
  virtual Tensor Lengths(const Tensor& /*rows*/) const { return {}; }
  // A checksum of the samples, which ranks and resumed runs compare. If it is 0, ranks compare only
  // the size, and a run reads the samples once to find their checksum.
  virtual uint32_t Fingerprint() const { return 0; }
  // A hint that the samples from `begin` to `end` will soon be taken, for data on a disk.
  virtual void Prefetch(int64_t /*begin*/, int64_t /*end*/) const {}
  // Whether several threads may use the data set at once. The trainer can then take the next batch
  // during a step.
  virtual bool IsThreadSafe() const { return false; }
  // The approximate size of all samples as tensors, if Take always gives the same sample for a row.
  // The trainer may then keep a copy on the GPU, and put its batches together there.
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

// Samples that are sequences of any lengths.
class SequenceDataset final : public Dataset {
 public:
  // Sequences with a row of `labels` each. `labels` may be undefined.
  SequenceDataset(Ragged inputs, Tensor labels);
  // Sequences with a label for each token.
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

// Samples with several named inputs, which a batch has in `features`.
class FeatureDataset final : public Dataset {
 public:
  // Each feature has a row or a sequence for each sample. `labels`, if defined, has a row for each,
  // and `weights` a finite number of 0 or more for each.
  explicit FeatureDataset(Features features, Tensor labels = {}, Tensor weights = {});

  int64_t size() const override { return size_; }
  Batch Take(const Tensor& rows) const override;
  Tensor Lengths(const Tensor& rows) const override;
  uint32_t Fingerprint() const override;
  bool IsThreadSafe() const override;
  std::optional<int64_t> BytesToCopy() const override;

  const Features& features() const { return features_; }
  const Tensor& labels() const { return labels_; }
  const Tensor& weights() const { return weights_; }

 private:
  std::vector<Tensor> AllTensors() const;

  Features features_;
  Tensor labels_;
  Tensor weights_;
  int64_t size_ = 0;
  // The features that hold sequences, by name, and each sample's tokens in all of them.
  std::map<std::string, Ragged> sequences_;
  Tensor tokens_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_DATA_DATASET_H_
