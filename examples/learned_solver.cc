// Learns a first guess from which Newton's method finds square roots in fewer steps. The gradient
// flows through a loop that runs until its batch has converged, so its length differs by rank:
//
//   tools/with-env bazel build //examples:learned_solver
//   tools/lockstep run -n 3 -- bazel-bin/examples/learned_solver

#include <string>

#include "runtime/lockstep.h"

namespace ls = lockstep;

// The loop's output is each step's relative error, [steps, rows, 1].
ls::LoopResult Newton(const ls::Tensor& squares, const ls::Tensor& guesses) {
  const auto error = [&](const ls::Tensor& roots) { return Abs(Square(roots) / squares - 1); };
  const auto unfinished = [&](const ls::LoopState& roots) {
    return Max(error(roots[0]), 0) > 1e-3;
  };
  const auto improve = [&](const ls::LoopState& roots) -> ls::LoopStep {
    return {{0.5 * (roots[0] + squares / roots[0])}, {error(roots[0])}};
  };
  return ls::WhileLoop(unfinished, improve, {guesses}, /*bound=*/50, {{guesses.shape()}});
}

int main() {
  return ls::Main([](const ls::World& world) {
    const ls::TensorDataset data(Exp(RandomUniform(ls::RandomKey(1), {4096, 1}, 0, 10)), {});

    const ls::Module model({.device = world.device()});
    const ls::Linear exponent(model, 1, 1);
    const auto solve = [&](const ls::Tensor& squares) {
      return Newton(squares, Exp(exponent(Log(squares) / 10)));
    };
    const auto losses = [&](const ls::Batch& batch) {
      return Sum(Log(1 + solve(batch.inputs).outputs[0]), 0);
    };
    const auto steps = [&] {
      return std::to_string(solve(data.inputs().To(world.device())).steps);
    };

    world.Print("steps before training: " + steps());
    Train(world, model, data, losses,
          {.optimizer = {.learning_rate = 0.1, .schedule = ls::Schedule::kLinear},
           .batch_size = 64,
           .epochs = 6});
    world.Print("steps after training: " + steps());
  });
}
