#include "runtime/job/retrieval_head.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "ops/elementwise/elementwise.h"
#include "ops/linalg/top_products.h"
#include "ops/reduce/reduce.h"
#include "ops/shape/shape_ops.h"
#include "ops/sparse/sparse.h"
#include "runtime/job/exclusions.h"
#include "runtime/models/two_tower.h"

namespace lockstep {
namespace {

constexpr int64_t kRanksThatCount = 10;

Metrics MeasureRanking(const World& world, const Retrieval& towers, const Parts<Dataset>& data) {
  // The weight of the rows whose item has each rank from 1. The first is for all other rows.
  std::array<double, 1 + kRanksThatCount> at_rank{};
  Metrics metrics;
  data([&](const Dataset& part) {
    const Tensor found = Predict(world, towers.user_module, part, [&](const Batch& batch) {
      const Tensor best = TopProducts(towers.users(batch), towers.item_vectors, kRanksThatCount,
                                      ExcludedItems(batch))
                              .indices;
      const Tensor is_hit = Equal(best, Unsqueeze(Cast(batch.labels, DType::kInt64), 1));
      const Tensor ranks =
          Cast(Sum(is_hit * Arange(1, best.size(1) + 1, 1, best.options()), 1), DType::kFloat64);
      return Stack(
          {ranks, batch.weights.defined() ? Cast(batch.weights, DType::kFloat64)
                                          : Tensor::Full(ranks.shape(), 1, ranks.options())},
          1);
    });
    const double* const row = found.data<double>();
    for (int64_t i = 0; i < part.size(); ++i)
      at_rank.at(static_cast<size_t>(row[2 * i])) += row[2 * i + 1];
    metrics.samples += part.size();
  });
  double hits = 0;
  double gain = 0;
  for (int rank = 1; rank <= kRanksThatCount; ++rank) {
    hits += at_rank[rank];
    gain += at_rank[rank] / std::log2(rank + 1);
  }
  metrics.values = {{"recall", hits / (hits + at_rank[0])}, {"ndcg", gain / (hits + at_rank[0])}};
  return metrics;
}

class RankItems final : public Head {
 public:
  explicit RankItems(double temperature) : temperature_(temperature) {}

  Targets targets() const override { return {0, DType::kInt32}; }

  Tensor Losses(const Network& network, const Batch& batch) const override {
    const Retrieval& towers = *network.retrieval;
    const Tensor log_frequencies =
        Reshape(Lookup(towers.log_frequencies, batch.labels), batch.labels.shape());
    return InBatchSoftmaxLoss(batch, towers.users(batch) / temperature_,
                              {towers.items(batch), batch.labels, log_frequencies});
  }

  Metrics Evaluate(const World& world, const Network& network,
                   const Parts<Dataset>& data) const override {
    return MeasureRanking(world, *network.retrieval, data);
  }

  std::vector<Prediction> Predictions(const World& world, const Network& network,
                                      const Dataset& data,
                                      const Names& /*classes*/) const override {
    std::vector<Prediction> predictions;
    for (const double score :
         Predict(world, network.module, data, network.outputs).ToVector<float>())
      predictions.push_back({.value = score});
    return predictions;
  }

 private:
  const double temperature_;
};

}  // namespace

std::shared_ptr<const Head> RetrievalHead(double temperature) {
  return std::make_shared<RankItems>(temperature);
}

Metrics RankByPopularity(const World& world, const std::vector<int64_t>& counts,
                         const Dataset& data) {
  const Tensor popularity =
      Unsqueeze(Cast(Tensor::FromVector(counts), DType::kFloat32), 1).To(world.device());
  const auto ones = [&](const Batch& batch) {
    return Tensor::Full({batch.labels.size(0), 1}, 1, popularity.options());
  };
  return MeasureRanking(
      world,
      {.users = ones, .user_module = Module(), .item_module = Module(), .item_vectors = popularity},
      [&](const auto& visit) { visit(data); });
}

}  // namespace lockstep
