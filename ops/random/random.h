// Counter-based random numbers, with no generator state: each number is a function of a key and of
// the number's index.

#ifndef LOCKSTEP_OPS_RANDOM_RANDOM_H_
#define LOCKSTEP_OPS_RANDOM_RANDOM_H_

#include <cstdint>
#include <string_view>

#include "ops/tensor/tensor.h"

namespace [[gnu::visibility("default")]] lockstep {

// The key of a stream of random numbers, as in JAX. Equal keys give equal numbers, so Fork a new
// key for each use.
class RandomKey {
 public:
  RandomKey() = default;
  explicit RandomKey(uint64_t seed) : bits_(seed) {}

  RandomKey Fork(std::string_view name) const;
  RandomKey Fork(int64_t number) const;

  uint64_t bits() const { return bits_; }

 private:
  uint64_t bits_ = 1;
};

Tensor RandomUniform(RandomKey key, const Shape& shape, double low, double high,
                     TensorOptions options = {});
Tensor RandomNormal(RandomKey key, const Shape& shape, double mean, double deviation,
                    TensorOptions options = {});

// The source of one batch's dropout masks. A mask depends on the sample's position in the training
// run, so a sample draws the same numbers whichever rank holds it.
struct Noise {
  RandomKey key;
  // Each sample's position in the run, as int64 [rows] on the batch's device. It is undefined
  // outside training, which turns dropout off.
  Tensor positions;

  Noise Fork(std::string_view name) const { return {key.Fork(name), positions}; }
  Noise Fork(int64_t number) const { return {key.Fork(number), positions}; }
};

// Zeroes each element of x [rows, ...] with probability `rate`, and scales the rest by 1 / (1 -
// rate). Fork `noise` for each use: Dropout(h, 0.3, batch.noise.Fork("hidden")).
Tensor Dropout(const Tensor& x, double rate, const Noise& noise);

}  // namespace lockstep

#endif  // LOCKSTEP_OPS_RANDOM_RANDOM_H_
