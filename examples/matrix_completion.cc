// Fills in a matrix of rank 2 from half of its entries, with a penalty on the nuclear norm:
//
//   tools/with-env bazel build //examples:matrix_completion
//   tools/lockstep run -n 3 -- bazel-bin/examples/matrix_completion

#include "runtime/lockstep.h"

namespace ls = lockstep;

int main() {
  return ls::Main([](const ls::World& world) {
    const ls::Tensor truth = MatMul(RandomNormal(ls::RandomKey(1), {40, 2}, 0, 1),
                                    RandomNormal(ls::RandomKey(2), {2, 30}, 0, 1));
    const ls::Tensor entries = Reshape(truth, {truth.elements(), 1});
    const ls::Tensor is_known = RandomUniform(ls::RandomKey(3), entries.shape(), 0, 1) < 0.5;
    const auto entries_where = [&](const ls::Tensor& mask) {
      const ls::Tensor positions = PartsOfRowSparse(ToRowSparse(mask)).ids;
      return ls::TensorDataset(positions, Lookup(entries, positions));
    };
    const ls::TensorDataset known = entries_where(is_known);
    const ls::TensorDataset hidden = entries_where(1 - is_known);

    const ls::Module model({.device = world.device()});
    const ls::Tensor estimate = model.Normal("estimate", truth.shape(), 0.01);
    const auto guesses = [&](const ls::Batch& batch) {
      return Lookup(Reshape(estimate, entries.shape()), batch.inputs);
    };
    // Every sample's loss has the penalty, so their mean has it once, on any number of ranks.
    const auto losses = [&](const ls::Batch& batch) {
      return SquaredError(guesses(batch), batch.labels) + 0.001 * NuclearNorm(estimate);
    };

    Train(world, model, known, losses,
          {.optimizer = {.kind = ls::OptimizerKind::kSgd,
                         .learning_rate = 30,
                         .momentum = 0.8,
                         .schedule = ls::Schedule::kLinear},
           .batch_size = known.size(),
           .max_steps = 1000,
           .show_progress = false});
    world.Print(RegressionMetrics(Predict(world, hidden, guesses), hidden.labels()).ToJson());
  });
}
