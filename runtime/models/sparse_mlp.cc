#include "runtime/models/sparse_mlp.h"

#include <algorithm>
#include <cmath>

#include "ops/elementwise/elementwise.h"
#include "ops/linalg/matmul.h"

namespace lockstep {

SparseMlp::SparseMlp(const Module& module, int64_t features, std::vector<int64_t> hidden,
                     int64_t outputs, const std::string& input) {
  hidden.push_back(outputs);
  const double bound = 1 / std::sqrt(std::max<int64_t>(features, 1));
  input_ = module.Table("input.weight", features, hidden[0],
                        {.features = {input}, .pooled = true, .bound = bound});
  bias_ = module.Uniform("bias", {hidden[0]}, bound);
  if (hidden.size() > 1) layers_.emplace(module.Child("layers"), hidden);
}

Tensor SparseMlp::operator()(const Tensor& x) const {
  const Tensor first = MatMul(x, input_) + bias_;
  return layers_.has_value() ? (*layers_)(Relu(first)) : first;
}

}  // namespace lockstep
