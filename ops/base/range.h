#ifndef LOCKSTEP_OPS_BASE_RANGE_H_
#define LOCKSTEP_OPS_BASE_RANGE_H_

#include <cstdint>

namespace lockstep {

// The numbers from `begin` up to, but not including, `end`.
struct Range {
  int64_t begin;
  int64_t end;

  int64_t size() const { return end - begin; }
  bool operator==(const Range&) const = default;
};

}  // namespace lockstep

#endif  // LOCKSTEP_OPS_BASE_RANGE_H_
