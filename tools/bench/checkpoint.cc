// Times a checkpoint of 570 MB and a plain synced write of as many bytes, alternately, in the
// folder that its argument names.

#include <fcntl.h>
#include <unistd.h>

#include <chrono>
#include <filesystem>
#include <utility>

#include "absl/strings/str_format.h"
#include "runtime/lockstep.h"
#include "tools/bench/timing.h"

namespace ls = lockstep;
using Clock = std::chrono::steady_clock;

double SecondsSince(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

double SecondsToWrite(const std::filesystem::path& path, const ls::Tensor& half) {
  const Clock::time_point start = Clock::now();
  const int file = creat(path.c_str(), 0600);
  const auto write_half = [&] {
    return std::cmp_equal(write(file, half.bytes(), half.byte_size()), half.byte_size());
  };
  if (!write_half() || !write_half() || fsync(file) != 0)
    throw ls::Failure("cannot write ", path.string());
  close(file);
  const double seconds = SecondsSince(start);
  std::filesystem::remove(path);
  return seconds;
}

int main(int argc, char** argv) {
  return ls::Main([&](const ls::World& world) {
    const std::filesystem::path folder =
        std::filesystem::path(argc > 1 ? argv[1] : ".") / "checkpoint-bench";
    const ls::Module model({.device = world.device()});
    const ls::Embedding table(model, 1 << 22, 17);
    const ls::Tensor half = table.weight.Detach().To(ls::Device::kCpu);

    // A step on one id takes almost no time, so the time between two steps is the checkpoint's.
    std::vector<double> saves;
    std::vector<double> writes;
    Clock::time_point step_start;
    const auto losses = [&](const ls::Batch& batch) {
      if (!writes.empty()) saves.push_back(SecondsSince(step_start));
      writes.push_back(SecondsToWrite(folder / "plain", half));
      step_start = Clock::now();
      return table(batch.inputs);
    };
    Train(world, model, ls::TensorDataset(ls::Tensor::FromVector<int64_t>({0}), {}), losses,
          {.optimizer = {.kind = ls::OptimizerKind::kAdagrad},
           .max_steps = 12,
           .output = folder,
           .show_progress = false,
           .checkpoint_every = 1,
           .fresh = true});
    std::filesystem::remove_all(folder);
    const double megabytes = 2e-6 * static_cast<double>(half.byte_size());
    world.Print(absl::StrFormat("checkpoint %.0f MB/s, plain write %.0f MB/s",
                                megabytes / ls::Median(saves), megabytes / ls::Median(writes)));
  });
}
