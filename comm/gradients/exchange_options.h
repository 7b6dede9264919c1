#ifndef LOCKSTEP_COMM_GRADIENTS_EXCHANGE_OPTIONS_H_
#define LOCKSTEP_COMM_GRADIENTS_EXCHANGE_OPTIONS_H_

#include <cstdint>

#include "comm/sparse/sparse_all_reduce.h"

namespace [[gnu::visibility("default")]] lockstep {

// Lossy compression of gradients. Replicas stay bit-identical under it, but the trained model
// depends on the number of ranks.
enum class Compression : uint8_t {
  kNone,
  // All gradients travel as bfloat16, and are summed in their own type.
  kBfloat16,
  // Of the dense gradients, a rank sends only the largest elements, and adds the rest to its next
  // step's.
  kTopK
};

// How gradients travel between ranks.
struct ExchangeOptions {
  SparseAlgorithm sparse_algorithm = SparseAlgorithm::kAuto;
  Compression compression = Compression::kNone;
  // The part that kTopK sends: above 0, and at most 1.
  double topk_fraction = 0.01;
};

}  // namespace lockstep

#endif  // LOCKSTEP_COMM_GRADIENTS_EXCHANGE_OPTIONS_H_
