// An MPI program of your own, which splits its ranks into two groups. They train different models
// at once, on arrays that the program keeps:
//
//   tools/with-env bazel build //examples:embedded
//   tools/lockstep run -n 4 -- bazel-bin/examples/embedded

#include <dlpack/dlpack.h>
#include <mpi.h>

#include <cmath>
#include <iostream>
#include <vector>

#include "runtime/lockstep.h"

namespace ls = lockstep;

// Lends `values` as a column, with no copy.
ls::Tensor Lend(std::vector<float>& values) {
  int64_t shape[] = {std::ssize(values), 1};
  return ls::FromDLPack(new DLManagedTensorVersioned{
      .version = {DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION},
      .deleter = [](DLManagedTensorVersioned* self) { delete self; },
      .dl_tensor = {values.data(), {kDLCPU, 0}, 2, {kDLFloat, 32, 1}, shape}});
}

void Fit(const ls::World& world, bool is_wave) {
  std::vector<float> xs;
  std::vector<float> ys;
  for (int i = -1000; i < 1000; ++i) {
    xs.push_back(static_cast<float>(i) / 500);
    ys.push_back(is_wave ? std::sin(2 * xs.back()) : 3 * xs.back() + 1);
  }
  const ls::TensorDataset data(Lend(xs), Lend(ys));

  const ls::Module model({.device = world.device()});
  const ls::Mlp network(model,
                        is_wave ? std::vector<int64_t>{1, 64, 1} : std::vector<int64_t>{1, 1});
  const ls::TrainResult result = Train(
      world, model, data,
      [&](const ls::Batch& batch) { return SquaredError(network(batch.inputs), batch.labels); },
      {.optimizer = {.learning_rate = 0.03, .schedule = ls::Schedule::kCosine},
       .batch_size = 100,
       .epochs = 30,
       .show_progress = false});
  world.Print(absl::StrCat(is_wave ? "wave" : "line", " on ", world.size(), " ranks: loss ",
                           result.train_loss.value_or(NAN)));
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm group = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, rank % 2, rank, &group);
  try {
    // A group sees only its own ranks, so it is told its share of the cores.
    ls::RunOn(group, [&](const ls::World& world) { Fit(world, rank % 2 == 1); },
              {.device = ls::Device::kCpu, .cores = 1});
  } catch (const ls::Error& error) {
    std::cerr << error.what() << '\n';
    MPI_Abort(MPI_COMM_WORLD, error.exit_status());
  }
  MPI_Comm_free(&group);
  MPI_Finalize();
}
