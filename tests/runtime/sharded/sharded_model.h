#ifndef LOCKSTEP_TESTS_RUNTIME_SHARDED_SHARDED_MODEL_H_
#define LOCKSTEP_TESTS_RUNTIME_SHARDED_SHARDED_MODEL_H_

#include <random>

#include "comm/sharded/redistribute.h"
#include "ops/tensor/shard.h"
#include "tests/support/support.h"

namespace lockstep {

// 98 samples, so batches of 16 leave 2 for the last, and some ranks have none of those.
inline FeatureDataset MixedData(DType dtype) {
  constexpr int64_t kSamples = 98;
  const Tensor chance = RandomUniform(RandomKey(1), {kSamples, 61}, 0, 1, {dtype});
  const Tensor x = RandomNormal(RandomKey(2), chance.shape(), 0, 1, {dtype}) *
                   Greater(ScalarLike(chance, 0.1), chance);
  std::mt19937 random(3);
  const auto draw = [&](int64_t count, int limit) {
    std::vector<int64_t> numbers(count);
    for (int64_t& number : numbers) number = static_cast<int64_t>(random() % limit);
    return numbers;
  };
  const std::vector<int64_t> lengths = draw(kSamples, 4);
  const Ragged words(Tensor::FromVector(draw(std::reduce(lengths.begin(), lengths.end()), 5)),
                     Tensor::FromVector(lengths));
  const Tensor sums = Sum(x, 1);
  return FeatureDataset({{"bags", ToCsr(x)},
                         {"user", Tensor::FromVector(draw(kSamples, 41))},
                         {"friends", Tensor::FromVector(draw(2 * kSamples, 41), {kSamples, 2})},
                         {"words", words}},
                        Greater(sums, ScalarLike(sums, 0)));
}

// Reads a table in each way that there is. `words` has fewer rows than there may be ranks.
struct MixedModel {
  MixedModel(const World& world, TableLayout tables, DType dtype = DType::kFloat64)
      : module({.device = world.device(), .dtype = dtype, .world = &world, .tables = tables}) {}

  Tensor Logits(const Batch& batch) const {
    const Features& features = batch.features;
    const Ragged text = features.sequences("words");
    const Tensor hidden = Dropout(side(features["bags"]), 0.3, batch.noise) +
                          users(features["user"]) * Sum(users(features["friends"]), 1) +
                          SumOverTime(text.With(words(text.values())));
    return machine(features["bags"]) + Sum(output(hidden), 1);
  }
  Tensor Losses(const Batch& batch) const {
    return BinaryCrossEntropyWithLogits(Logits(batch), batch.labels);
  }

  Module module;
  FactorizationMachine machine{module, 61, 4, {8}, "bags"};
  Embedding side{module.Child("side"), 61, 6, {.features = {"bags"}, .pooled = true}};
  Embedding users{module.Child("users"), 41, 6, {.features = {"user", "friends"}, .bound = 0.5}};
  Embedding words{module.Child("words"), 5, 6, EmbeddingOptions{.features = {"words"}}};
  Linear output{module.Child("output"), 6, 1};
};

// All of a model's weights as one vector on the CPU, on every rank.
inline Tensor WholeWeights(const Module& model) {
  std::vector<Tensor> parts;
  for (const auto& [name, tensor] : model.parameters()) {
    parts.push_back(internal::ShardIn(tensor)
                        ? GatherUnits(TestWorld().communicator(), tensor,
                                      std::vector<Range>(Ranks(), {0, tensor.size(0)}))
                        : tensor.Detach().View({tensor.elements()}).To(Device::kCpu));
  }
  return Concatenate(parts);
}

}  // namespace lockstep

#endif  // LOCKSTEP_TESTS_RUNTIME_SHARDED_SHARDED_MODEL_H_
