// What BertClassifier and Gpt share.

#ifndef LOCKSTEP_RUNTIME_MODELS_TRANSFORMER_PARTS_H_
#define LOCKSTEP_RUNTIME_MODELS_TRANSFORMER_PARTS_H_

#include <cstdint>
#include <optional>
#include <string_view>

#include "ops/elementwise/elementwise.h"
#include "ops/linalg/sublayers.h"
#include "ops/ragged/ragged.h"
#include "runtime/models/transformer_options.h"
#include "runtime/nn/module.h"

namespace lockstep::internal {

// The deviation of Transformers' initial weights.
constexpr double kTransformerDeviation = 0.02;

inline Projection MakeProjection(const Module& module, int64_t inputs, int64_t outputs,
                                 bool is_transposed = false,
                                 double deviation = kTransformerDeviation) {
  const Shape shape = is_transposed ? Shape{inputs, outputs} : Shape{outputs, inputs};
  return {module.Normal("weight", shape, deviation), module.Zeros("bias", {outputs}),
          is_transposed};
}

inline TransformerOptions Checked(std::string_view model, const TransformerOptions& options) {
  if (options.layers < 1 || options.positions < 1 || options.width < 1 || options.heads < 1 ||
      options.width % options.heads != 0) {
    throw BadInput(model,
                   ": needs at least one layer and one position, and a width that its heads ",
                   "divide; it has ", options.layers, ", ", options.positions, ", ", options.width,
                   " and ", options.heads);
  }
  return options;
}

// One layer's dropout, for rows that are the tokens of `sequences`, or else their first tokens.
struct LayerDropout {
  Tensor operator()(const Tensor& rows, std::string_view use) const {
    if (!sequences.has_value()) return Dropout(rows, rate, noise.Fork(use));
    return Dropout(sequences->With(rows), rate, noise.Fork(use)).values();
  }

  // residual + dropout(branch). `branch` adds the tensor that it is given, if that is defined.
  template <typename Branch>
  Tensor AddBranch(const Tensor& residual, std::string_view use, const Branch& branch) const {
    if (rate == 0 || !noise.positions.defined()) return branch(residual);
    return residual + (*this)(branch(Tensor()), use);
  }

  std::optional<Ragged> sequences;
  double rate = 0;
  Noise noise;
};

}  // namespace lockstep::internal

#endif  // LOCKSTEP_RUNTIME_MODELS_TRANSFORMER_PARTS_H_
