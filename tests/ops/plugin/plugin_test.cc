

#include <cstdlib>

#include "absl/strings/str_replace.h"
#include "tests/support/support.h"

namespace lockstep {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

// The plug-ins of these tests run on the CPU, whatever the test device is.
Tensor HostCsr(const std::vector<float>& values, const Shape& shape) {
  return ToCsr(Tensor::FromVector(values, shape));
}

class PluginTest : public testing::Test {
 protected:
  PluginTest() {
    for (const char* library :
         {"examples/plugins/csr_transpose.so", "examples/plugins/counting_lookup.so",
          "tests/ops/plugin/faulty/operators.so"})
      LoadPlugin(library);
  }

  static void ExpectTransposes(const CustomOperator& transpose) {
    const Tensor x =
        HostCsr({1, 3, 0, 2, 1, 0, 1, 0, 0, 0, 0, 2, 4, 5, 3}, {3, 5}).RequireGradient();
    Tape tape;
    const Tensor y = transpose({x})[0];
    EXPECT_THAT(Values(PartsOfCsr(y).offsets), ElementsAre(0, 1, 4, 5, 7, 9));
    EXPECT_THAT(Values(PartsOfCsr(y).columns), ElementsAre(0, 0, 1, 2, 2, 0, 2, 0, 2));
    EXPECT_THAT(Values(PartsOfCsr(y).values), ElementsAre(1, 3, 1, 2, 4, 2, 5, 1, 3));
    tape.Backward(Square(y));
    EXPECT_THAT(Values(PartsOfCsr(x.gradient()).values), ElementsAre(2, 6, 4, 2, 2, 4, 8, 10, 6));
    EXPECT_EQ(transpose({HostCsr({0, 0}, {1, 2})})[0].shape(), Shape({2, 1}));
  }
};

TEST_F(PluginTest, TransposesCsr) { ExpectTransposes(CustomOperator("csr_transpose")); }

TEST_F(PluginTest, OneBuiltByTheSystemsCompilerWithTheFirstHeaderLoads) {
  // NOLINTNEXTLINE(bugprone-command-processor)
  if (std::system("command -v cc >/dev/null") != 0) GTEST_SKIP() << "there is no cc";
  const ScratchFolder folder;
  for (const char* file :
       {"tests/ops/plugin/abi_v1/lockstep_plugin.h", "examples/plugins/csr_transpose.c"}) {
    std::filesystem::copy_file(file, folder.path() / std::filesystem::path(file).filename());
  }
  folder.Write("old.c", absl::StrReplaceAll(folder.Read("csr_transpose.c"),
                                            {{"\"csr_transpose\"", "\"old_transpose\""}}));
  setenv("PLUGIN_FOLDER", folder.path().c_str(), 1);
  // NOLINTNEXTLINE(bugprone-command-processor)
  const int status = std::system(
      "cd \"$PLUGIN_FOLDER\" && cc -std=c99 -Wall -Werror -shared -fPIC old.c -o old.so");
  ASSERT_EQ(status, 0);
  LoadPlugin(folder.path() / "old.so");
  ExpectTransposes(CustomOperator("old_transpose"));
}

TEST_F(PluginTest, KeepsItsOwnStateAndGivesARowSparseGradient) {
  const CustomOperator lookup("counting_lookup", {{"scale", 2}});
  const Tensor table =
      Tensor::FromVector<float>({1, 2, 3, 4, 5, 6}, {3, 2}).RequireGradient(Storage::kRowSparse);
  Tape tape;
  const Tensor rows = lookup({table, Tensor::FromVector<int64_t>({2, 0, 2})})[0];
  EXPECT_THAT(Values(rows), ElementsAre(10, 12, 2, 4, 10, 12));
  tape.Backward(rows);
  EXPECT_THAT(Values(PartsOfRowSparse(table.gradient()).values), ElementsAre(2, 2, 4, 4));
  const Tensor one = Tensor::FromVector<int64_t>({1});
  EXPECT_EQ(lookup({table, one})[1].item(), 3);
  EXPECT_EQ(CustomOperator("counting_lookup")({table, one})[1].item(), 1);
}

TEST_F(PluginTest, TakesAndGivesRowSparseMatrices) {
  const Tensor y = CustomOperator("misbehave", {{"how", "not"}, {"times", 3}})(
      {ToRowSparse(Tensor::FromVector<float>({0, 0, 1, 2}, {2, 2}))})[0];
  EXPECT_EQ(y.storage(), Storage::kRowSparse);
  EXPECT_THAT(Values(y), ElementsAre(0, 0, 3, 6));
  Tape tape;
  EXPECT_THAT(ErrorOf([] {
                CustomOperator("misbehave",
                               {{"how", "make rows"}})({Tensor::Zeros({0, 2}).RequireGradient()});
              }),
              HasSubstr("no gradient flows through its row-sparse output"));
  EXPECT_THAT(
      ErrorOf([&] { CustomOperator("misbehave", {{"how", "not"}})({y.RequireGradient()}); }),
      HasSubstr("no gradient flows into its row-sparse input"));
}

TEST_F(PluginTest, ItsSparseGradientTrainsTheSameWeightsOnAnyNumberOfRanks) {
  const auto train = [](const World& world) {
    const CustomOperator lookup("counting_lookup", {{"scale", 0.5}});
    const Module model;
    const Embedding table(model, 40, 3);
    const Tensor ids = Cast(RandomUniform(RandomKey(1), {100}, 0, 30), DType::kInt64);
    const auto losses = [&](const Batch& batch) {
      return Square(Sum(lookup({table.weight, batch.inputs})[0], 1) - 1);
    };
    Train(World(world.communicator(), {.device = Device::kCpu}), model, TensorDataset(ids, {}),
          losses,
          {.optimizer = {.kind = OptimizerKind::kSgd, .learning_rate = 0.5},
           .batch_size = 16,
           .max_steps = 50,
           .show_progress = false});
    return table.weight;
  };
  const Tensor alone = train(LoneWorld());
  EXPECT_LT(LargestDifference(train(TestWorld()), alone), 1e-5);
  EXPECT_GT(LargestDifference(alone, Embedding(Module(), 40, 3).weight), 0.01);
}

class PluginResumeTest : public PluginTest {
 protected:
  // Each loss is scaled by how many ids the operator has met on its rank.
  Tensor TrainUpTo(int64_t steps, const std::string& output,
                   const World& ranks = TestWorld()) const {
    const CustomOperator lookup("counting_lookup");
    const Module model;
    const Embedding table(model, 400, 3);
    const auto losses = [&](const Batch& batch) {
      const std::vector<Tensor> results = lookup({table.weight, batch.inputs});
      return Square(Sum(results[0], 1) - 1) * (results[1].item() / 100);
    };
    Train(World(ranks.communicator(), {.device = Device::kCpu}), model,
          TensorDataset(Cast(RandomUniform(RandomKey(1), {300}, 0, 400), DType::kInt64), {}),
          losses,
          {.optimizer = {.kind = OptimizerKind::kSgd, .learning_rate = 0.5},
           .batch_size = 12,
           .max_steps = steps,
           .output = folder_.path() / output,
           .show_progress = false});
    return table.weight;
  }

  const ScratchFolder folder_;
};

TEST_F(PluginResumeTest, EachRanksStateIsRestored) {
  const CustomOperator unchanging("settled", {{"how", "not"}});
  TrainUpTo(5, "run");
  TrainUpTo(6, "run");
  EXPECT_TRUE(SameBits(TrainUpTo(12, "run"), TrainUpTo(12, "whole")));
  if (Ranks() == 1 || Rank() != 0) return;
  EXPECT_THAT(ErrorOf([&] { TrainUpTo(13, "run", LoneWorld()); }),
              HasSubstr("has its own state of a plug-in. Resume on that many"));
}

TEST_F(PluginResumeTest, AStateThatWasNotSavedIsRefusedByName) {
  {
    const CustomOperator forgetful("forgetful", {{"how", "not"}});
    TrainUpTo(5, "run");
    EXPECT_THAT(ErrorOf([&] { TrainUpTo(6, "run"); }),
                HasSubstr("forgetful(how=not) has a state that it cannot save"));
  }
  EXPECT_THAT(ErrorOf([&] { TrainUpTo(6, "run"); }),
              HasSubstr("forgetful(how=not) had a state in the checkpoint"));
  TrainUpTo(5, "other");
  const CustomOperator added("counting_lookup", {{"scale", 2}});
  EXPECT_THAT(ErrorOf([&] { TrainUpTo(6, "other"); }),
              HasSubstr("counting_lookup(scale=2) has a state, and the checkpoint has none"));
}

TEST_F(PluginTest, ACudaKernelRunsOnTheEnginesStream) {
  if (!std::filesystem::exists("examples/plugins/soft_shrink.so") && TestDevice() == Device::kCpu)
    GTEST_SKIP() << "needs the CUDA build";
  LoadPlugin("examples/plugins/soft_shrink.so");
  const Tensor x = Floats({-3, 0.25, 2}).RequireGradient();
  Tape tape;
  const Tensor y = CustomOperator("soft_shrink", {{"threshold", 1}})({2 * x})[0];
  tape.Backward(y);
  EXPECT_THAT(Values(y), ElementsAre(-5, 0, 3));
  EXPECT_THAT(Values(x.gradient()), ElementsAre(2, 0, 2));
}

TEST_F(PluginTest, AFaultyLibraryIsNamedAndLoadsNothing) {
  const std::vector<std::string> before = LoadedOperators();
  for (const auto& [name, message] :
       {std::pair("absent.so", "cannot load"),
        {"no_entry.so", "does not export lockstep_plugin"},
        {"other_version.so", "ABI version 99"},
        {"repeated_name.so",
         "operator \"misbehave\": the name is taken, by tests/ops/plugin/faulty/operators.so"}}) {
    const std::string library = absl::StrCat("tests/ops/plugin/faulty/", name);
    EXPECT_THAT(ErrorOf([&] { LoadPlugin(library); }),
                AllOf(testing::StartsWith(library), HasSubstr(message)));
  }
  EXPECT_EQ(LoadedOperators(), before);
}

TEST_F(PluginTest, AFaultyOperatorIsNamedWithItsLibraryAndTheProcessGoesOn) {
  const Tensor x = HostCsr({1, 2, 0, 3}, {2, 2}).RequireGradient();
  for (const auto& [how, message] :
       {std::pair("throw", "forward failed: out of cheese"),
        {"infer nothing", "no valid rank"},
        {"negative size", "negative size"},
        {"allocate nothing", "did not allocate sparse output 0"},
        {"allocate twice", "once"},
        {"too many", "cannot store 1000 entries"},
        {"huge scratch", "bytes of scratch"},
        {"unsorted", "output 0 is malformed: CsrMatrix: column 0 in row 0 follows 1"},
        {"bad offsets", "offsets fall"},
        {"not", "it has no backward"}}) {
    const std::string error = ErrorOf([&] {
      Tape tape;
      tape.Backward(CustomOperator("misbehave", {{"how", how}})({x})[0]);
    });
    EXPECT_THAT(error, AllOf(HasSubstr("faulty/operators.so: operator \"misbehave\": "),
                             HasSubstr(message)));
  }
  ExpectTransposes(CustomOperator("csr_transpose"));
}

TEST_F(PluginTest, WrongUsesAreNamed) {
  const Tensor dense = Tensor::Zeros({1, 1});
  EXPECT_THAT(ErrorOf([] { CustomOperator("absent"); }), HasSubstr("csr_transpose (1)"));
  EXPECT_THAT(ErrorOf([] { CustomOperator("misbehave"); }),
              HasSubstr("needs the attribute \"how\""));
  EXPECT_THAT(ErrorOf([] { CustomOperator("misbehave", {{"who", "me"}}); }),
              HasSubstr("no attribute \"who\", only [how, times]"));
  EXPECT_THAT(ErrorOf([] { CustomOperator("misbehave", {{"how", "not"}, {"times", 0.5}}); }),
              HasSubstr("must be a whole number"));
  EXPECT_THAT(ErrorOf([&] { CustomOperator("csr_transpose")({dense, dense}); }),
              HasSubstr("takes 1 inputs, not 2"));
  EXPECT_THAT(ErrorOf([&] { CustomOperator("csr_transpose")({dense}); }),
              HasSubstr("infer failed: the input must be float32 CSR"));
}

// The last suite, since operators cannot be unloaded.
class PluginMismatchTest : public PluginTest {};

TEST_F(PluginMismatchTest, RanksThatLoadedOtherOperatorsFindOutAtTheStart) {
  if (Ranks() == 1) GTEST_SKIP() << "needs several ranks";
  if (Rank() == 1) LoadPlugin("tests/ops/plugin/faulty/innocent.so");
  const Module model({.device = TestDevice()});
  const Linear layer(model, 1, 1);
  EXPECT_THAT(ErrorOf([&] {
                Train(TestWorld(), model, TensorDataset(Floats({1}, {1, 1}), {}),
                      [&](const Batch& batch) { return layer(batch.inputs); });
              }),
              AllOf(HasSubstr("rank 1 has loaded ["), HasSubstr("innocent (1)")));
}

}  // namespace
}  // namespace lockstep
