#ifndef LOCKSTEP_RUNTIME_MODELS_FACTORIZATION_MACHINE_H_
#define LOCKSTEP_RUNTIME_MODELS_FACTORIZATION_MACHINE_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "runtime/nn/layers.h"

namespace [[gnu::visibility("default")]] lockstep {

// The network of the built-in model `fm`. With factors V and s = xV, the score of a row x is
// bias + x·w + Σ(s² - x²V²) / 2 + tower(s), where the tower is an Mlp with one output.
class FactorizationMachine {
 public:
  // 0 factors give a linear model. `hidden` has the tower's widths, and is empty for no tower.
  // Sharded tables need `input`, the name of the batch's feature that the network will be given.
  FactorizationMachine(const Module& module, int64_t features, int64_t factors,
                       std::vector<int64_t> hidden = {}, const std::string& input = "inputs");

  // Maps a CSR matrix [rows, features] to scores [rows].
  Tensor operator()(const Tensor& x) const;

  const Tensor& bias() const { return bias_; }

 private:
  Tensor bias_;
  Embedding linear_;
  std::optional<Embedding> factors_;
  std::optional<Mlp> tower_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_MODELS_FACTORIZATION_MACHINE_H_
