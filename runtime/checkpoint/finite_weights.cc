#include "runtime/checkpoint/finite_weights.h"

#include <cmath>

#include "ops/base/error.h"
#include "ops/elementwise/elementwise.h"
#include "ops/reduce/reduce.h"
#include "ops/tensor/shard.h"
#include "runtime/io/checksum.h"

namespace lockstep {
namespace {

bool IsAllFinite(const Tensor& values) {
  // A sum of finite numbers may overflow, but not once each is multiplied by zero.
  return std::isfinite(Sum(values).item()) || !std::isnan(Sum(values * 0).item());
}

}  // namespace

std::optional<std::string> FirstNotFinite(const std::vector<NamedTensor>& weights) {
  for (const auto& [name, tensor] : weights) {
    if (!IsFloating(tensor.dtype())) continue;
    bool is_finite = true;
    // Within OnRankZero this rank checks a sharded table alone, and otherwise each checks its rows.
    if (internal::ShardIn(tensor) && internal::ShardIn(tensor)->read) {
      ReadPieces(tensor, [&](const Tensor& piece) { is_finite = is_finite && IsAllFinite(piece); });
    } else {
      is_finite = IsAllFinite(internal::LocalValues(tensor).Detach());
    }
    if (!is_finite) return name;
  }
  return std::nullopt;
}

void RequireFiniteAsLoaded(const std::filesystem::path& file,
                           const std::vector<NamedTensor>& weights) {
  if (const std::optional<std::string> name = FirstNotFinite(weights))
    throw BadInput(file.string(), ": \"", *name, "\" is not finite: it holds a NaN or an infinity");
}

}  // namespace lockstep
