#ifndef LOCKSTEP_RUNTIME_MODELS_FACTORIZATION_MACHINE_H_
#define LOCKSTEP_RUNTIME_MODELS_FACTORIZATION_MACHINE_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "runtime/nn/layers.h"

namespace lockstep {

// With s = xV, a row's score is bias + x·w + Σ(s² - x²V²) / 2 + tower(s).
class FactorizationMachine {
 public:
  // No factors is a linear model, and no hidden sizes means no tower.
  FactorizationMachine(const Module& module, int64_t features, int64_t factors,
                       std::vector<int64_t> hidden);

  // CSR [rows, features] to [rows].
  Tensor operator()(const Tensor& x) const;

 private:
  Tensor bias_;
  Embedding linear_;
  std::optional<Embedding> factors_;
  std::optional<Mlp> tower_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_MODELS_FACTORIZATION_MACHINE_H_
