#ifndef LOCKSTEP_COMM_GRADIENTS_EXCHANGE_OPTIONS_H_
#define LOCKSTEP_COMM_GRADIENTS_EXCHANGE_OPTIONS_H_

#include <cstdint>
#include <optional>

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

// What the owners of a sharded table send a rank for its batch.
enum class TableExchangeKind : uint8_t {
  // Pooled sums where the table allows them and they are fewer than the rows.
  kAuto,
  kRows,
  // Pooled sums wherever the table allows them.
  kPooled
};

// How gradients travel between ranks.
struct ExchangeOptions {
  SparseAlgorithm sparse_algorithm = SparseAlgorithm::kAuto;
  Compression compression = Compression::kNone;
  // The part that kTopK sends: above 0, and at most 1.
  double topk_fraction = 0.01;
  TableExchangeKind table_exchange = TableExchangeKind::kAuto;
  // Whether each rank updates only a slice of the dense parameters, and keeps only its optimizer
  // state, as in ZeRO-1. By default they do for large models. It excludes compression.
  std::optional<bool> shard_optimizer;
};

}  // namespace lockstep

#endif  // LOCKSTEP_COMM_GRADIENTS_EXCHANGE_OPTIONS_H_
