#include "ops/random/random.h"

#include "ops/autograd/tape.h"
#include "ops/random/dropout_at_steps.h"
#include "ops/random/philox.h"
#include "ops/random/random_kernels.h"
#include "ops/random/random_shard.h"
#include "ops/tensor/launch.h"
#include "ops/tensor/shard.h"

namespace lockstep {
namespace {

// Fork uses Philox counters that no tensor element reaches, so a key never repeats a drawn number.
constexpr uint64_t kForkByNumber = ~uint64_t{0};
constexpr uint64_t kForkByName = kForkByNumber - 1;

uint64_t Derive(uint64_t key, uint64_t value, uint64_t domain) {
  const RandomWords words = Philox(key, value, domain);
  return uint64_t{words.word[1]} << 32 | words.word[0];
}

Tensor Draw(std::string_view op, kernels::Distribution distribution, RandomKey key,
            const Shape& shape, double offset, double scale, TensorOptions options) {
  const Tensor result = Tensor::Empty(shape, options);
  RequireFloating(op, result);
  LaunchLike(result, [&]<typename T>() {
    return kernels::Draw<T>{distribution, key.bits(),       offset,
                            scale,        result.data<T>(), result.elements()};
  });
  return result;
}

void DrawShard(kernels::Distribution distribution, RandomKey key, const Tensor& table,
               double offset, double scale) {
  const internal::Shard& shard = *internal::ShardIn(table);
  LaunchLike(table, [&]<typename T>() {
    return kernels::DrawShard<T>{
        {distribution, key.bits(), offset, scale, shard.local.data<T>(), 0},
        shard.layout.map,
        shard.layout.rank,
        table.size(1)};
  });
}

Tensor Mask(const Tensor& x, double rate, const Noise& noise, const Tensor& steps) {
  const Tensor y = Tensor::Empty(x.shape(), x.options());
  LaunchLike(x, [&]<typename T>() {
    return kernels::Dropout<T>{.key = noise.key.bits(),
                               .positions = IndicesOf(noise.positions),
                               .steps = DataOrNull<int64_t>(steps),
                               .rate = rate,
                               .x = x.data<T>(),
                               .y = y.data<T>(),
                               .rows = x.size(0),
                               .width = x.shape().Product(1, x.rank())};
  });
  return y;
}

}  // namespace

RandomKey RandomKey::Fork(std::string_view name) const {
  uint64_t bits = Derive(bits_, name.size(), kForkByName);
  for (const char letter : name)
    bits = Derive(bits, static_cast<unsigned char>(letter), kForkByName);
  return RandomKey(bits);
}

RandomKey RandomKey::Fork(int64_t number) const {
  return RandomKey(Derive(bits_, number, kForkByNumber));
}

Tensor RandomUniform(RandomKey key, const Shape& shape, double low, double high,
                     TensorOptions options) {
  return Draw("RandomUniform", kernels::Distribution::kUniform, key, shape, low, high - low,
              options);
}

void internal::FillShardUniform(const Tensor& table, RandomKey key, double low, double high) {
  DrawShard(kernels::Distribution::kUniform, key, table, low, high - low);
}

void internal::FillShardNormal(const Tensor& table, RandomKey key, double mean, double deviation) {
  DrawShard(kernels::Distribution::kNormal, key, table, mean, deviation);
}

Tensor RandomNormal(RandomKey key, const Shape& shape, double mean, double deviation,
                    TensorOptions options) {
  return Draw("RandomNormal", kernels::Distribution::kNormal, key, shape, mean, deviation, options);
}

Tensor Dropout(const Tensor& x, double rate, const Noise& noise) {
  return internal::DropoutAtSteps(x, rate, noise, {});
}

Tensor internal::DropoutAtSteps(const Tensor& x, double rate, const Noise& noise,
                                const Tensor& steps) {
  RequireFloating("Dropout", x);
  if (!(rate >= 0 && rate < 1)) throw BadInput("Dropout: the rate must be in [0, 1), not ", rate);
  if (rate == 0 || !noise.positions.defined()) return x;
  RequireIndices("Dropout", noise.positions, x);
  if (x.rank() == 0 || noise.positions.shape() != Shape{x.size(0)}) {
    throw BadInput("Dropout: ", x.shape(),
                   " does not have a row for each of the batch's positions ",
                   noise.positions.shape());
  }
  // Drawing the mask again is cheaper than keeping it.
  return Record(Mask(x, rate, noise, steps),
                {{x, [=](const Tensor& dy) { return Mask(dy, rate, noise, steps); }}});
}

}  // namespace lockstep
