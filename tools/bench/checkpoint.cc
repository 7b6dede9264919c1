// Times how long a checkpoint of 2 GB holds up training, in place and in the background, beside a
// plain synced write of as many bytes. Its argument names the folder to write in.

#include <fcntl.h>
#include <unistd.h>

#include <chrono>
#include <filesystem>
#include <string>
#include <thread>

#include "absl/strings/str_format.h"
#include "runtime/lockstep.h"
#include "tools/bench/timing.h"

namespace ls = lockstep;
using Clock = std::chrono::steady_clock;

double SecondsSince(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

double SecondsToWrite(const std::filesystem::path& path, int64_t bytes) {
  const std::string piece(1 << 20, 'x');
  const Clock::time_point start = Clock::now();
  const int file = creat(path.c_str(), 0600);
  for (int64_t written = 0; written < bytes; written += std::ssize(piece)) {
    if (write(file, piece.data(), piece.size()) != std::ssize(piece))
      throw ls::Failure("cannot write ", path.string());
  }
  if (fsync(file) != 0) throw ls::Failure("cannot sync ", path.string());
  close(file);
  const double seconds = SecondsSince(start);
  std::filesystem::remove(path);
  return seconds;
}

int main(int argc, char** argv) {
  return ls::Main([&](const ls::World& world) {
    constexpr int64_t kRows = 15'625'000;
    constexpr int64_t kWidth = 16;
    const std::filesystem::path folder =
        std::filesystem::path(argc > 1 ? argv[1] : ".") / "checkpoint-bench";
    const ls::Module model({.device = world.device(), .world = &world});
    const ls::Embedding table(model, kRows, kWidth, ls::EmbeddingOptions{.features = {"ids"}});
    const ls::FeatureDataset data({{"ids", ls::Tensor::FromVector(std::vector<int64_t>(44))}}, {});
    ls::Trainer trainer(world, model,
                        {.optimizer = {.kind = ls::OptimizerKind::kAdagrad},
                         .batch_size = 2,
                         .epochs = 1,
                         .output = folder,
                         .show_progress = false,
                         .checkpoint_every = 4,
                         .keep_checkpoints = 1,
                         .fresh = true});

    // The time between two passes is the checkpoint's. An epoch's end would add its own work, so
    // there is only one. Of every four steps, the second saves in place and the fourth does not.
    std::vector<double> in_place;
    std::vector<double> in_background;
    std::vector<double> plain;
    Clock::time_point last_pass;
    for (const ls::Batch& batch : trainer.Batches(data)) {
      const int64_t phase = trainer.steps() % 4;
      if (phase == 2) in_place.push_back(SecondsSince(last_pass));
      if (phase == 0 && trainer.steps() > 0) {
        in_background.push_back(SecondsSince(last_pass));
        std::this_thread::sleep_for(std::chrono::duration<double>(2 * in_place.back()));
      }
      if (phase == 1) std::this_thread::sleep_for(std::chrono::seconds(2));
      if (phase == 2 && world.rank() == 0)
        plain.push_back(SecondsToWrite(folder / "plain", 2 * kRows * kWidth * sizeof(float)));
      trainer.Step(batch, [&](const ls::Batch& own) { return table(own.features["ids"]); });
      if (phase == 1) trainer.SaveCheckpoint();
      last_pass = Clock::now();
    }
    if (world.rank() != 0) return;
    std::filesystem::remove_all(folder);
    world.Print(absl::StrFormat("in the background %.2f s, in place %.2f s, plain write %.2f s",
                                ls::Median(in_background), ls::Median(in_place),
                                ls::Median(plain)));
  });
}
