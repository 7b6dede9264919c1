// Counts what each rank of a sharded job does at a fixed batch for each rank, and prints a row of a
// Markdown table for each kind of ids. Run it under `lockstep run`.

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <numeric>
#include <random>
#include <vector>

#include "runtime/lockstep.h"

namespace ls = lockstep;

namespace {

constexpr int64_t kSamples = 512;
constexpr int64_t kFields = 39;
constexpr int64_t kFieldIds = 8192;
constexpr int64_t kWidth = 16;

// One global batch. Each field's ids are Zipf's, and `spacing` apart.
ls::TensorDataset DrawBatch(int64_t samples, int64_t spacing) {
  std::mt19937_64 random(1);
  std::vector<int64_t> ids(kFieldIds);
  std::iota(ids.begin(), ids.end(), 0);
  std::ranges::shuffle(ids, random);
  std::vector<int64_t> offsets = {0};
  std::vector<int64_t> columns;
  for (int64_t sample = 0; sample < samples; ++sample) {
    for (int64_t field = 0; field < kFields; ++field) {
      const double popularity = std::pow(kFieldIds + 1, std::uniform_real_distribution<>()(random));
      const int64_t id = ids[(static_cast<int64_t>(popularity) + 101 * field) % kFieldIds];
      columns.push_back((field * kFieldIds + id) * spacing);
    }
    offsets.push_back(std::ssize(columns));
  }
  const ls::Tensor ones = ls::Tensor::Full({std::ssize(columns)}, 1);
  return {ls::CsrMatrix({samples, kFields * kFieldIds * spacing},
                        {ls::Tensor::FromVector(offsets), ls::Tensor::FromVector(columns), ones}),
          {}};
}

void PrintCounts(const ls::World& world, const char* name, int64_t spacing) {
  const ls::TensorDataset data = DrawBatch(kSamples * world.size(), spacing);
  const ls::Module model({.world = &world, .tables = ls::TableLayout::kSharded});
  const ls::Embedding table(model, data.inputs().size(1), kWidth,
                            {.features = {"inputs"}, .pooled = true, .deviation = 0});
  ls::Trainer trainer(world, model, {.batch_size = data.size(), .show_progress = false});
  ls::Communicator& communicator = world.communicator();
  int64_t bytes = 0;
  for (const ls::Batch& batch : trainer.Batches(data)) {
    bytes -= communicator.bytes_received();
    trainer.Step(batch, [&](const ls::Batch& own) { return ls::Sum(table(own.inputs), 1); });
    bytes += communicator.bytes_received();
  }
  // The rows started at zero, so those that are not are the ones that this rank updated.
  const int64_t rows =
      ls::PartsOfRowSparse(ls::ToRowSparse(ls::LocalPart(table.weight))).ids.size(0);
  const ls::Tensor all = communicator.AllGather(ls::Tensor::FromVector<double>(
      {static_cast<double>(rows), static_cast<double>(bytes)}, {1, 2}));
  const std::vector<double> mean = ls::Mean(all, 0).ToVector<double>();
  const std::vector<double> most = ls::Max(all, 0).ToVector<double>();
  if (world.rank() != 0) return;
  std::printf("| %s | %d | %.0f | %.2f | %.2f | %.2f |\n", name, world.size(), mean[0],
              most[0] / mean[0], mean[1] / 1e6, most[1] / mean[1]);
}

}  // namespace

int main() {
  return ls::Main(
      [](ls::World& world) {
        PrintCounts(world, "Zipf", 1);
        PrintCounts(world, "Multiples of N", world.size());
      },
      {.device = ls::Device::kCpu});
}
