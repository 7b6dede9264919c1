#ifndef LOCKSTEP_OPS_DEVICE_HOST_CONSTANTS_H_
#define LOCKSTEP_OPS_DEVICE_HOST_CONSTANTS_H_

#include <bit>
#include <cstdint>
#include <set>
#include <utility>

namespace lockstep {

// While it lives, it collects the numbers that this thread turns into tensors, such as the 0.5 in
// `x * 0.5`. A captured graph keeps those numbers for ever, so one that changes makes the graph
// stale.
class HostConstants {
 public:
  // The numbers' bits, so that NaN equals itself.
  using Set = std::set<uint64_t>;

  explicit HostConstants(Set& found) : outer_(std::exchange(innermost, &found)) {}
  ~HostConstants() { innermost = outer_; }
  HostConstants(const HostConstants&) = delete;
  HostConstants& operator=(const HostConstants&) = delete;

  // Zero is left out, since operators also start their results from it.
  static void Note(double value) {
    if (innermost != nullptr && value != 0) innermost->insert(std::bit_cast<uint64_t>(value));
  }

 private:
  static inline thread_local Set* innermost = nullptr;
  Set* outer_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_OPS_DEVICE_HOST_CONSTANTS_H_
