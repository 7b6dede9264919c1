#include "launcher/commands/demo.h"

#include <cmath>
#include <string>
#include <vector>

#include "runtime/io/output_file.h"
#include "runtime/lockstep.h"

namespace lockstep {
namespace {

constexpr int64_t kFields = 12;
constexpr int64_t kIdsPerField = 100;
constexpr int64_t kFeatures = kFields * kIdsPerField;

constexpr std::string_view kJob =
    R"(# Written by `lockstep demo`. Copy it, change it, and run `lockstep train` on it.
[data]
train = "train.svm"
valid = "valid.svm"

[model]
kind = "fm"
factors = 8
hidden = [32]

[optimizer]
kind = "adagrad"
learning_rate = 0.06

[train]
output = "."
batch_size = 1024
epochs = 3
)";

// One id for each field. As in real logs, an id's frequency falls with its rank.
Tensor DrawImpressions(RandomKey key, int64_t rows) {
  const Tensor draws =
      RandomUniform(key, {rows * kFields}, 0, std::log(kIdsPerField + 1), {DType::kFloat64});
  std::vector<int64_t> columns;
  std::vector<int64_t> offsets = {0};
  for (const double draw : draws.ToVector<double>()) {
    const int64_t field = std::ssize(columns) % kFields;
    columns.push_back(field * kIdsPerField + static_cast<int64_t>(std::exp(draw)) - 1);
    if (field == kFields - 1) offsets.push_back(std::ssize(columns));
  }
  return CsrMatrix({rows, kFeatures}, {Tensor::FromVector(offsets), Tensor::FromVector(columns),
                                       Tensor::Full({rows * kFields}, 1)});
}

// A factorization machine with random weights decides how likely each click is.
Tensor PlantedLogits(const Tensor& impressions) {
  const RandomKey key = RandomKey().Fork("planted");
  const Tensor linear = RandomNormal(key.Fork("linear"), {kFeatures, 1}, 0, 0.5);
  const Tensor factors = RandomNormal(key.Fork("factors"), {kFeatures, 4}, 0, 0.2);
  return Factorize(impressions, linear, factors).scores - 1;
}

// Returns the planted model's AUC on the file.
double WriteLog(const std::filesystem::path& path, int64_t rows) {
  const RandomKey key = RandomKey().Fork(path.filename().string());
  const Tensor impressions = DrawImpressions(key.Fork("ids"), rows);
  const Tensor logits = PlantedLogits(impressions);
  const Tensor clicks = Greater(Sigmoid(logits), RandomUniform(key.Fork("clicks"), {rows}, 0, 1));

  const std::vector<int64_t> columns = PartsOfCsr(impressions).columns.ToVector<int64_t>();
  OutputFile file(path);
  for (int64_t row = 0; row < rows; ++row) {
    std::string line = absl::StrCat(clicks.data<float>()[row]);
    for (int64_t field = 0; field < kFields; ++field)
      absl::StrAppend(&line, " ", columns[row * kFields + field], ":1");
    file.Write(line + "\n");
  }
  file.Commit();
  return BinaryMetrics(logits, clicks).values.at("auc");
}

}  // namespace

double WriteDemo(const std::filesystem::path& folder) {
  CreateFolder(folder);
  WriteFile(folder / "job.toml", kJob);
  WriteLog(folder / "train.svm", 200'000);
  return WriteLog(folder / "valid.svm", 20'000);
}

}  // namespace lockstep
