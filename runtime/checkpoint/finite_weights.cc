#include "runtime/checkpoint/finite_weights.h"

#include <cmath>

#include "ops/base/error.h"
#include "ops/elementwise/elementwise.h"
#include "ops/reduce/reduce.h"

namespace lockstep {

std::optional<std::string> FirstNotFinite(const std::vector<NamedTensor>& weights) {
  for (const auto& [name, tensor] : weights) {
    if (!IsFloating(tensor.dtype()) || std::isfinite(Sum(tensor.Detach()).item())) continue;
    // A sum of finite numbers may overflow, but not once each is multiplied by zero.
    if (std::isnan(Sum(tensor.Detach() * 0).item())) return name;
  }
  return std::nullopt;
}

void RequireFiniteAsLoaded(const std::filesystem::path& file,
                           const std::vector<NamedTensor>& weights) {
  if (const std::optional<std::string> name = FirstNotFinite(weights))
    throw BadInput(file.string(), ": \"", *name, "\" is not finite: it holds a NaN or an infinity");
}

}  // namespace lockstep
