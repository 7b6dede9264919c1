#ifndef LOCKSTEP_RUNTIME_MODELS_SPARSE_MLP_H_
#define LOCKSTEP_RUNTIME_MODELS_SPARSE_MLP_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "runtime/nn/layers.h"

namespace [[gnu::visibility("default")]] lockstep {

// The network of the built-in model `mlp`: an Mlp whose first weight is an embedding table, so that
// a training step costs only the features that its batch has.
class SparseMlp {
 public:
  // `hidden` has the widths between the input and the output, and is empty for a linear model.
  // A sharded table needs `input`, the name of the batch's feature that the network will be given.
  SparseMlp(const Module& module, int64_t features, std::vector<int64_t> hidden, int64_t outputs,
            const std::string& input = "inputs");

  // Maps a CSR matrix [rows, features] to [rows, outputs].
  Tensor operator()(const Tensor& x) const;

  // The bias [outputs] of the last layer.
  const Tensor& output_bias() const {
    return layers_.has_value() ? layers_->layers.back().bias : bias_;
  }

 private:
  Tensor input_;
  Tensor bias_;
  std::optional<Mlp> layers_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_MODELS_SPARSE_MLP_H_
