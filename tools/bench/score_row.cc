// Times TrainedModel on one row at a time: the model of `lockstep demo`, in the folder that the
// first argument names, and the same network on the same rows as a table, in the second.

#include <cstdio>
#include <ctime>
#include <filesystem>

#include "runtime/lockstep.h"
#include "tools/bench/timing.h"

namespace ls = lockstep;

// Prints the processor time of a call in the fastest and in the median pass over `rows` rows.
void Report(const char* name, int64_t rows, const std::function<void(int64_t row)>& score) {
  constexpr int kPasses = 21;
  std::vector<double> microseconds;
  for (int pass = 0; pass < kPasses; ++pass) {
    const std::clock_t start = std::clock();
    for (int64_t row = 0; row < rows; ++row) score(row);
    microseconds.push_back(1e6 * static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC /
                           static_cast<double>(rows));
  }
  std::printf("%-10s %6.1f microseconds a row, and %.1f in the fastest pass\n", name,
              ls::Median(microseconds), std::ranges::min(microseconds));
}

int main(int argc, char** argv) {
  if (argc != 3) {
    std::fputs("usage: score_row DEMO_RUN TABLE_RUN\n", stderr);
    return 2;
  }
  constexpr int64_t kRows = 5000;
  constexpr int64_t kFields = 12;
  const std::filesystem::path demo_run = argv[1];
  const ls::Tensor samples = ls::ReadLibSvm({demo_run / "valid.svm"}).inputs();
  const auto ids = ls::Cast(ls::PartsOfCsr(samples).columns, ls::DType::kInt64).ToVector<int64_t>();

  // Each call also builds its row, as a server would for a request.
  const ls::TrainedModel demo(demo_run);
  Report("tensor", kRows, [&](int64_t row) {
    const int64_t* const first = &ids[row * kFields];
    demo.Predict(ls::CsrMatrix({1, samples.size(1)},
                               {ls::Tensor::FromVector<int64_t>({0, kFields}),
                                ls::Tensor::FromVector(std::vector(first, first + kFields)),
                                ls::Tensor::Full({kFields}, 1)}));
  });
  const ls::TrainedModel table(argv[2]);
  Report("named row", kRows, [&](int64_t row) {
    ls::NamedRow cells;
    for (int64_t field = 0; field < kFields; ++field)
      cells["field" + std::to_string(field)] = "id" + std::to_string(ids[row * kFields + field]);
    table.PredictRow(cells);
  });
}
