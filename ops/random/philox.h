#ifndef LOCKSTEP_OPS_RANDOM_PHILOX_H_
#define LOCKSTEP_OPS_RANDOM_PHILOX_H_

#include <cstdint>

#include "ops/primitives/arguments.h"

namespace lockstep {

struct RandomWords {
  uint32_t word[4];

  // Word i as a number strictly between 0 and 1.
  LOCKSTEP_INLINE double Uniform(int i) const { return (word[i] + 0.5) * 0x1p-32; }
};

// Philox4x32-10: 128 random bits as a pure function of a key and a 128-bit counter. With no state,
// any thread of any rank can draw any element.
LOCKSTEP_INLINE RandomWords Philox(uint64_t key, uint64_t counter_low, uint64_t counter_high) {
  RandomWords x{{static_cast<uint32_t>(counter_low), static_cast<uint32_t>(counter_low >> 32),
                 static_cast<uint32_t>(counter_high), static_cast<uint32_t>(counter_high >> 32)}};
  auto key_low = static_cast<uint32_t>(key);
  auto key_high = static_cast<uint32_t>(key >> 32);
  for (int round = 0; round < 10; ++round) {
    const uint64_t first = uint64_t{0xD2511F53} * x.word[0];
    const uint64_t second = uint64_t{0xCD9E8D57} * x.word[2];
    x = {{static_cast<uint32_t>(second >> 32) ^ x.word[1] ^ key_low, static_cast<uint32_t>(second),
          static_cast<uint32_t>(first >> 32) ^ x.word[3] ^ key_high, static_cast<uint32_t>(first)}};
    key_low += 0x9E3779B9;
    key_high += 0xBB67AE85;
  }
  return x;
}

}  // namespace lockstep

#endif  // LOCKSTEP_OPS_RANDOM_PHILOX_H_
