// The built-in model `two_tower`.

#include "runtime/models/two_tower.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "ops/elementwise/elementwise.h"
#include "ops/reduce/reduce.h"
#include "ops/shape/shape_ops.h"
#include "runtime/job/built_in_model.h"
#include "runtime/job/column_tables.h"
#include "runtime/job/exclusions.h"
#include "runtime/job/pair_featurizer.h"
#include "runtime/job/retrieval_head.h"

namespace lockstep {
namespace {

Tensor LogFrequencies(const std::vector<int64_t>& counts) {
  const auto total = static_cast<double>(std::reduce(counts.begin(), counts.end()));
  std::vector<float> logs(counts.size());
  // An item that no training row has is in no batch, so any finite number will do for it.
  std::ranges::transform(counts, logs.begin(), [&](int64_t count) {
    return std::log(static_cast<double>(std::max<int64_t>(count, 1)) / total);
  });
  return Unsqueeze(Tensor::FromVector(std::move(logs)), 1);
}

// An item that only the model of train.init_from has seen keeps the vector that it was loaded with.
void UpdateItemVectors(const World& world, const Retrieval& towers,
                       const std::shared_ptr<const Dataset>& items) {
  constexpr int64_t kItemsAtOnce = 1 << 16;
  const Tensor all = towers.item_vectors.To(Device::kCpu);
  const int64_t width = all.size(1);
  for (int64_t begin = 0; begin < items->size(); begin += kItemsAtOnce) {
    const Range part{begin, std::min(begin + kItemsAtOnce, items->size())};
    const Tensor vectors = Predict(world, towers.item_module, *PartOf(items, part), towers.items);
    const float* vector = vectors.data<float>();
    for (const int64_t item : items->Take(NumbersIn(part)).labels.ToVector<int32_t>()) {
      std::copy_n(vector, width, all.data<float>() + item * width);
      vector += width;
    }
  }
  if (world.device() != Device::kCpu) towers.item_vectors.CopyFrom(all.To(world.device()));
}

Network MakeTowers(const Module& module, const PairFeaturizer& pairs, int64_t embedding,
                   const std::vector<int64_t>& hidden) {
  const auto tower_of = [&](Side side, const Module& child) {
    ColumnInputs inputs = InputsOfSide(pairs.table(), side, /*averages_lists=*/true);
    inputs.bags.width = embedding;
    inputs.bags.deviation = 0.03;
    return Tower(child, {inputs.dense_feature, inputs.dense_inputs, inputs.bags, hidden,
                         /*bag_dropout=*/side == Side::kUser ? 0.02 : 0});
  };
  const Tower users = tower_of(Side::kUser, module.Child("user"));
  const Tower items = tower_of(Side::kItem, module.Child("item"));
  const Device device = module.tensor_options().device;
  return {.outputs = [=](const Batch& batch) { return Sum(users(batch) * items(batch), 1); },
          .retrieval = std::make_shared<Retrieval>(
              Retrieval{users, items, module.Child("user"), module.Child("item"),
                        module.ZeroBuffer("item_vectors", {std::ssize(pairs.items()), embedding}),
                        LogFrequencies(pairs.seen().counts).To(device)})};
}

BuiltInModel MakeTwoTower(Settings& settings, bool trained) {
  const auto pairs = std::make_shared<PairFeaturizer>(settings, trained);
  const int64_t embedding = settings.Integer("model.embedding", 1, kWidestLayer).value_or(64);
  const std::vector<int64_t> hidden =
      settings.Integers("model.hidden", 1, kWidestLayer).value_or(std::vector<int64_t>());
  const double temperature = settings.Number("model.temperature", INFINITY).value_or(0.18);
  if (temperature == 0) throw settings.Problem("model.temperature", "must be above 0");

  const auto prepare = [pairs](const World& world, const BuiltInModel& model, DataSplit& data,
                               TrainOptions& options) {
    if (std::min(options.batch_size, data.train->size()) < 2)
      throw BadInput(
          "two_tower takes its negatives from the batch, so train.batch_size must be at least 2");
    options.update_buffers = [&world, pairs, towers = model.network.retrieval] {
      UpdateItemVectors(world, *towers, pairs->seen().rows);
    };
    if (!data.valid) return;
    if (!options.init_from.empty()) {
      world.Log(
          "note: validation leaves out only the items that users have in data.train. Unless that "
          "lists the earlier files too, it underrates a model that remembers them");
    }
    data.valid = ExcludingTrainingItems(world, *pairs, *data.train, data.valid);
    options.constant = RankByPopularity(world, pairs->seen().counts, *data.valid);
  };
  return {.featurizer = pairs,
          .make_network =
              [=](const Module& module, int64_t /*classes*/) {
                return MakeTowers(module, *pairs, embedding, hidden);
              },
          .head = RetrievalHead(temperature),
          .keys = {{"embedding", embedding}, {"hidden", hidden}, {"temperature", temperature}},
          .prepare = prepare};
}

constexpr ModelKind::Template kTwoTowerTemplate = {
    .purpose =
        "Two towers, which learn from pairs of a user and an item to recommend the best of all "
        "items.",
    .data =
        R"(train = "train.csv"       # CSV, TSV or Parquet, with a row for each item that a user chose
# ignore = ["rating"]     # the columns that are in neither tower)",
    .model = R"(user_columns = ["user_id"]  # the id first, and then what else is known
item_columns = ["item_id"]
embedding = 64            # the width of the vectors
hidden = []               # the widths of layers in each tower, as [128]
temperature = 0.18        # divides the cosines in the loss)",
    .learning_rate = 0.05,
    .batch_size = 512};

}  // namespace

ModelKind TwoTowerKind() {
  return {.name = "two_tower",
          .make = MakeTwoTower,
          .optimizer = OptimizerKind::kAdagrad,
          .defaults = {.learning_rate = 0.05, .batch_size = 512, .epochs = 10},
          .job_template = kTwoTowerTemplate,
          .proposal = {.learning_rate = 0.05, .largest_batch = 2048, .most_epochs = 20}};
}

}  // namespace lockstep
