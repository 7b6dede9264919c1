#ifndef LOCKSTEP_RUNTIME_INGEST_SCHEMA_HISTOGRAM_H_
#define LOCKSTEP_RUNTIME_INGEST_SCHEMA_HISTOGRAM_H_

#include <algorithm>
#include <bit>
#include <cstdint>
#include <vector>

#include "runtime/ingest/schema/value_counts.h"

namespace lockstep {

struct Bin {
  double least = 0;
  double most = 0;
  int64_t count = 0;
};
// Bins that are not empty, in ascending order.
using Bins = std::vector<Bin>;

// The distribution of finite numbers, in at most `limit` bins. A bin holds the numbers that share
// their leading bits, and as many bits count as the limit allows. So up to `limit` distinct numbers
// are kept exactly, and the result depends on neither their order nor how histograms were merged.
class Histogram {
 public:
  explicit Histogram(int64_t limit = 0) : limit_(limit) {}

  void Add(double number, int64_t count = 1) {
    // Adding 0 turns -0 into 0.
    number += 0.0;
    Add({number, number, count});
  }
  // Starts to fetch the memory that adding the number will touch.
  void Prefetch(double number) const { bins_.prefetch(KeyOf({number})); }
  void Merge(const Histogram& other);
  Bins Sorted() const;

  void Walk(ArchiveWriter& archive) const;
  void Walk(ArchiveReader& archive);

 private:
  void Add(const Bin& more) {
    const auto found = bins_.find(KeyOf(more));
    if (found == bins_.end()) return Insert(more);
    Bin& bin = found->second;
    bin = {std::min(bin.least, more.least), std::max(bin.most, more.most), bin.count + more.count};
  }
  uint64_t KeyOf(const Bin& bin) const {
    return std::bit_cast<uint64_t>(bin.least) >> dropped_bits_;
  }
  void Insert(const Bin& bin);
  void DropBits(int bits);

  int64_t limit_;
  int dropped_bits_ = 0;
  absl::flat_hash_map<uint64_t, Bin, MixBits> bins_;
};

int64_t CountIn(const Bins& bins);
// The least number of the bin that holds the quantile. There must be a bin.
double QuantileOf(const Bins& bins, double share);

struct Moments {
  double mean = 0;
  double deviation = 0;
};
// The moments of the numbers once they are clamped between `least` and `most`.
Moments MomentsOf(const Bins& bins, double least, double most);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_INGEST_SCHEMA_HISTOGRAM_H_
