// Random numbers with no hidden state: each is a function of a key and of its own position.

#ifndef LOCKSTEP_OPS_RANDOM_RANDOM_H_
#define LOCKSTEP_OPS_RANDOM_RANDOM_H_

#include <cstdint>
#include <string_view>

#include "ops/tensor/tensor.h"

namespace [[gnu::visibility("default")]] lockstep {

// Names a stream of random numbers. Equal keys give equal numbers, so fork one for each use.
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

// The randomness of one batch. It follows each sample's position in the training run, so a sample
// draws the same numbers whichever rank holds it.
struct Noise {
  RandomKey key;
  // int64 [rows], on the batch's device. Undefined outside training, which turns the noise off.
  Tensor positions;

  Noise Fork(std::string_view name) const { return {key.Fork(name), positions}; }
  Noise Fork(int64_t number) const { return {key.Fork(number), positions}; }
};

// Zeroes each element of x [rows, ...] with probability `rate`, and scales the rest by
// 1 / (1 - rate). Give each use its own fork: Dropout(h, 0.3, batch.noise.Fork("hidden")).
Tensor Dropout(const Tensor& x, double rate, const Noise& noise);

}  // namespace lockstep

#endif  // LOCKSTEP_OPS_RANDOM_RANDOM_H_
