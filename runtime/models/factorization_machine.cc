#include "runtime/models/factorization_machine.h"

#include "ops/elementwise/elementwise.h"
#include "ops/shape/shape_ops.h"
#include "ops/sparse/sparse.h"

namespace lockstep {

FactorizationMachine::FactorizationMachine(const Module& module, int64_t features, int64_t factors,
                                           std::vector<int64_t> hidden, const std::string& input)
    : bias_(module.Zeros("bias", {1})),
      linear_(module.Child("linear"), features, 1,
              {.features = {input}, .pooled = true, .deviation = 0}) {
  if (factors == 0 && !hidden.empty())
    throw BadInput("FactorizationMachine: a tower reads the factors, so it needs at least one");
  if (factors == 0) return;
  factors_.emplace(
      module.Child("factors"), features, factors,
      EmbeddingOptions{
          .features = {input}, .pooled = true, .linear = linear_.weight, .deviation = 0.01});
  if (hidden.empty()) return;
  hidden.insert(hidden.begin(), factors);
  hidden.push_back(1);
  tower_.emplace(module.Child("tower"), hidden);
}

Tensor FactorizationMachine::operator()(const Tensor& x) const {
  const Shape rows{x.size(0)};
  if (!factors_.has_value()) return bias_ + Reshape(linear_(x), rows);
  const auto [scores, pooled] = Factorize(x, linear_.weight, factors_->weight);
  return tower_.has_value() ? bias_ + scores + Reshape((*tower_)(pooled), rows) : bias_ + scores;
}

}  // namespace lockstep
