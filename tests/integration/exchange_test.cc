#include <cstdlib>

#include "absl/strings/str_split.h"
#include "tests/support/command.h"

namespace lockstep {
namespace {

using nlohmann::json;

std::vector<json> JsonLines(const std::string& text) {
  std::vector<json> lines;
  for (const std::string_view line : absl::StrSplit(text, '\n', absl::SkipEmpty()))
    lines.push_back(json::parse(line));
  return lines;
}

TEST_F(CommandTest, EverySparseAlgorithmTrainsTheSameBitsAndTheLogNamesIt) {
  Succeed(TrainWith(3));
  const Tensor expected = Weights();
  for (const std::string algorithm : {"gather", "owner", "dense"}) {
    Succeed(TrainWith(3, {"train.sparse_algorithm=" + algorithm, "train.log_every=1"}));
    EXPECT_TRUE(SameBits(Weights(), expected)) << algorithm;
    int64_t bytes = 0;
    for (const json& step : Records("step")) {
      EXPECT_EQ(step["sparse_algorithm"].get<std::string>(), algorithm);
      if (step["step"] <= 11) bytes += step["bytes"].get<int64_t>();
    }
    EXPECT_GT(bytes, 0);
    EXPECT_EQ(Records("epoch")[0]["bytes"], bytes);
    EXPECT_EQ(Records("epoch")[0]["sparse_exchanges"], json({{algorithm, 11}}));
  }
}

TEST_F(CommandTest, CompressionMovesFewerBytes) {
  const auto bytes_with = [&](const std::string& compression) {
    Succeed(TrainWith(
        2, {"model.hidden=[128,128]", "train.epochs=1", "train.compression=" + compression}));
    return Records("epoch")[0]["bytes"].get<double>();
  };
  const double plain = bytes_with("none");
  EXPECT_NEAR(bytes_with("bfloat16") / plain, 0.5, 0.02);
  EXPECT_LT(bytes_with("topk") / plain, 0.05);
  EXPECT_THAT(Lockstep(TrainWith(2, {"train.topk_fraction=2"})).err,
              testing::HasSubstr("at most 1"));
}

TEST_F(CommandTest, BenchmarksCheckTheirSums) {
  const std::vector<json> sparse =
      JsonLines(Succeed({"bench", "sparse", "-n", "3", "--rows", "5000", "--width", "600",
                         "--draws", "3000", "--json"}));
  const std::vector<json> dense =
      JsonLines(Succeed({"bench", "allreduce", "-n", "2", "--max-bytes", "4096", "--json"}));
  Words algorithms;
  for (const std::vector<json>& results : {sparse, dense}) {
    for (const json& result : results) {
      algorithms.push_back(result["algorithm"]);
      EXPECT_EQ(result["wrong"], 0);
      EXPECT_GT(result["milliseconds"], 0);
    }
  }
  EXPECT_THAT(algorithms, testing::ElementsAre("auto", "gather", "owner", "dense", "auto", "bare"));
  EXPECT_THAT(Succeed({"bench", "allreduce", "-n", "1", "--max-bytes", "4096"}),
              testing::ContainsRegex("busbw.*#wrong\n +4096 +1024 +auto"));
  EXPECT_EQ(Lockstep({"bench", "sparse", "--rows", "0"}).status, 2);
  EXPECT_EQ(Lockstep({"bench", "sparse", "--rows", "1000000000000", "--draws", "4000000000",
                      "--width", "1000000"})
                .status,
            2);
}

TEST_F(CommandTest, ThePrunedExampleLearnsAndSavesItsLayerAsCsr) {
  EXPECT_GT(json::parse(Succeed({"run", "-n", "3", "--",
                                 std::filesystem::absolute("examples/pruned_layer")}))["accuracy"],
            0.9);
  const Tensor weight =
      LoadTensors(folder_.path() / "runs/pruned/model/model.safetensors").back().tensor;
  EXPECT_NEAR(static_cast<double>(PartsOfCsr(weight).values.elements()), 256 * 100 * 0.05, 150);
}

TEST_F(CommandTest, TopKOfOnePercentAndBfloat16ProductsKeepA9asAuc) {
  const char* const data = std::getenv("LOCKSTEP_DATA");
  if (data == nullptr) GTEST_SKIP() << "LOCKSTEP_DATA does not name a folder with a9a/";
  const auto auc_with = [&](const std::string& assignment) {
    Words command = TrainWith(3, {absl::StrCat("data.train=", data, "/a9a/a9a"),
                                  absl::StrCat("data.valid=", data, "/a9a/a9a.t"),
                                  "model.hidden=[64,32]", "train.output=run", assignment});
    command[1] = std::filesystem::absolute("examples/a9a.toml");
    Succeed(command);
    return Records("epoch").back()["valid"]["auc"].get<double>();
  };
  const double exact = auc_with("train.compression=none");
  EXPECT_NEAR(auc_with("train.compression=topk"), exact, 0.005);
  EXPECT_NEAR(auc_with("train.precision=bfloat16"), exact, 0.003);
}

}  // namespace
}  // namespace lockstep
