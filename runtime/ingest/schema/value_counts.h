#ifndef LOCKSTEP_RUNTIME_INGEST_SCHEMA_VALUE_COUNTS_H_
#define LOCKSTEP_RUNTIME_INGEST_SCHEMA_VALUE_COUNTS_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/numeric/int128.h"
#include "runtime/data/sampling.h"
#include "runtime/ingest/archive.h"
#include "runtime/ingest/schema/typed_cell.h"

namespace lockstep {

// A table's hash for keys that are hashes or the bits of numbers.
struct MixBits {
  size_t operator()(uint64_t key) const {
    const absl::uint128 product = absl::uint128(key) * 0x9E3779B97F4A7C15;
    return absl::Uint128High64(product) ^ absl::Uint128Low64(product);
  }
};

// Counts how often each value occurs. Past `limit` distinct values it keeps only those whose hash
// starts with enough zero bits, which are a fair sample with exact counts. The result depends only
// on the values, and not on their order or on how counts were merged.
class ValueCounts {
 public:
  explicit ValueCounts(int64_t limit = 0) : limit_(limit) {}

  void Add(const Category& value, int64_t count = 1) {
    if (!IsSampled(value.folded_hash)) return;
    const auto [entry, is_new] = counts_.try_emplace(value.hash);
    entry->second += count;
    if (is_new) List(value);
  }
  // Starts to fetch the memory that adding the value will touch.
  void Prefetch(const Category& value) const {
    if (is_complete()) counts_.prefetch(value.hash);
  }
  void Merge(const ValueCounts& other);

  // Whether it has every value, and not a sample.
  bool is_complete() const { return zero_bits_ == 0; }
  // These three are estimates unless it is complete.
  int64_t distinct() const;
  // The share of the occurrences whose value occurs just once.
  double UniqueShare() const;
  // Whether two values differ only in letter case.
  bool TellsCaseApart() const;
  // The values, or their sample, in the order of their bytes.
  Names Sorted() const;
  int64_t CountOf(std::string_view text) const;

  void Walk(ArchiveWriter& archive) const;
  void Walk(ArchiveReader& archive);

 private:
  struct Value {
    uint64_t hash = 0;
    uint64_t folded_hash = 0;
    std::string text;
  };

  // The folded hash decides, so that values that differ in case are sampled together.
  bool IsSampled(uint64_t folded_hash) const {
    return zero_bits_ == 0 || Scramble(folded_hash, zero_bits_) == 0;
  }
  void List(const Category& value);
  void Thin(int zero_bits);

  int64_t limit_;
  int zero_bits_ = 0;
  // The counts are by hash, and apart from the texts so that more of them fit in the cache.
  absl::flat_hash_map<uint64_t, int64_t, MixBits> counts_;
  std::vector<Value> values_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_INGEST_SCHEMA_VALUE_COUNTS_H_
