// Layers have the parameter names and layouts of their PyTorch counterparts.

#ifndef LOCKSTEP_RUNTIME_NN_LAYERS_H_
#define LOCKSTEP_RUNTIME_NN_LAYERS_H_

#include <cstdint>
#include <vector>

#include "ops/engine/tensor.h"
#include "runtime/nn/module.h"

namespace lockstep {

// [..., inputs] to [..., outputs]. Starts uniform within 1 / sqrt(inputs).
struct Linear {
  Linear(const Module& module, int64_t inputs, int64_t outputs);
  Tensor operator()(const Tensor& x) const;

  Tensor weight;
  Tensor bias;
};

// A table with a row-sparse gradient. Integer ids [...] give [..., width], and a CSR matrix gives
// the weighted sum of rows for each of its own. Starts normal, or at zero for a deviation of 0.
struct Embedding {
  Embedding(const Module& module, int64_t rows, int64_t width, double deviation = 0.1);
  Tensor operator()(const Tensor& input) const;

  Tensor weight;
};

// Linear layers through `sizes`, with ReLU between. They are named 0, 2, 4, ... as in a Sequential.
struct Mlp {
  Mlp(const Module& module, const std::vector<int64_t>& sizes);
  Tensor operator()(const Tensor& x) const;

  std::vector<Linear> layers;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_NN_LAYERS_H_
