#include <cmath>

#include "runtime/data/sampling.h"
#include "tests/support/support.h"

namespace lockstep {
namespace {

TEST(PredictTest, GivesEveryRowOnceAndInOrder) {
  for (const int64_t rows : {1, 10, 1024, 5000}) {
    const TensorDataset data(NumbersIn({0, rows}), {});
    EXPECT_TRUE(
        SameBits(Predict(TestWorld(), data, [](const Batch& batch) { return batch.inputs; }),
                 data.inputs()));
  }
}

TEST(MetricsTest, CountsTenRowsExactly) {
  const TensorDataset data(Tensor::FromVector<float>({-3, -2, -1, -1, 1, 1, 2, 3, 4, 5}),
                           Tensor::FromVector<float>({0, 1, 0, 0, 0, 1, 1, 0, 1, 1}));
  const Metrics metrics = BinaryMetrics(
      Predict(TestWorld(), data, [](const Batch& batch) { return batch.inputs; }), data.labels());
  EXPECT_EQ(metrics.samples, 10);
  EXPECT_DOUBLE_EQ(metrics.values.at("accuracy"), 0.7);
  // The positives beat 1, 3.5, 4, 5 and 5 of the five negatives.
  EXPECT_DOUBLE_EQ(metrics.values.at("auc"), 18.5 / 25);
}

// Each batch alone is ranked perfectly, and lies wholly above the one before.
TEST(MetricsTest, AucIsGlobalAndNotAMeanOverRanks) {
  const Tensor scores = Cast(NumbersIn({0, 3072}), DType::kFloat32);
  const Tensor labels =
      Reshape(BroadcastTo(Tensor::FromVector<float>({0, 1}, {2, 1}), {3, 2, 512}), {3072});
  const Tensor gathered = Predict(TestWorld(), TensorDataset(scores, labels),
                                  [](const Batch& batch) { return batch.inputs; });
  EXPECT_DOUBLE_EQ(BinaryMetrics(gathered, labels).values.at("auc"), 6.0 / 9);
}

TEST(MetricsTest, TheAucOfOneClassIsNull) {
  EXPECT_THAT(BinaryMetrics(Floats({0, 0}), Floats({1, 1})).ToJson(),
              testing::StartsWith(R"({"samples":2,"accuracy":0.0,"auc":null,"loss":0.693147)"));
}

TEST(MetricsTest, ClassesOnAllRanks) {
  const TensorDataset data(Tensor::FromVector<float>({1, 0, 0, 1, 1, 0}, {3, 2}),
                           Tensor::FromVector<int64_t>({0, 1, 1}));
  const Metrics metrics =
      ClassMetrics(TestWorld(), data, [](const Batch& batch) { return batch.inputs; });
  EXPECT_DOUBLE_EQ(metrics.values.at("accuracy"), 2.0 / 3);
  EXPECT_NEAR(metrics.values.at("loss"), std::log1p(std::exp(-1)) + 1.0 / 3, 1e-6);
}

TEST(MetricsTest, RegressionErrors) {
  EXPECT_THAT(
      RegressionMetrics(Floats({1, 7}), Floats({0, 0})).values,
      testing::ElementsAre(std::pair("loss", 25), std::pair("mae", 4), std::pair("rmse", 5)));
}

}  // namespace
}  // namespace lockstep
