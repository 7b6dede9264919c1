#include <fstream>

#include "absl/strings/str_split.h"
#include "tests/support/command.h"

namespace lockstep {
namespace {

// Copies a folder of stopped runs. KIND-stopped.json has a model's metrics at the step where it
// stopped, and KIND-finished.json those at the end of its run.
class StoredRunsTest : public CommandTest {
 protected:
  explicit StoredRunsTest(const std::filesystem::path& frozen) {
    namespace fs = std::filesystem;
    for (const auto& entry : fs::recursive_directory_iterator(frozen)) {
      const fs::path name = entry.path().lexically_relative(frozen);
      if (entry.is_directory()) {
        fs::create_directory(folder_.path() / name);
      } else {
        std::ofstream(folder_.path() / name) << std::ifstream(entry.path()).rdbuf();
      }
    }
  }

  void ExpectMetrics(const std::string& model, const std::string& file, const std::string& frozen) {
    const auto now = nlohmann::json::parse(Succeed({"eval", model, file}));
    const auto then = nlohmann::json::parse(folder_.Read(frozen));
    for (const auto& [name, value] : then.items())
      EXPECT_NEAR(now.at(name), value, 1e-4 * (1 + value.get<double>())) << model << " " << name;
  }
};

class FirstReleaseTest : public StoredRunsTest {
 protected:
  FirstReleaseTest() : StoredRunsTest("tests/fixtures/release_v1") {}
};

class FormatVersion2Test : public StoredRunsTest {
 protected:
  FormatVersion2Test() : StoredRunsTest("tests/fixtures/run_v2") {}
};

// The run has a regression's units, a schema, and a best epoch that is not its last.
TEST_F(FormatVersion2Test, ItsModelOpensAndItsCheckpointResumes) {
  ExpectMetrics("mlp/model", "table.csv", "mlp-stopped.json");
  EXPECT_THAT(Lockstep({"train", "mlp.toml", "-n", "2"}).err,
              testing::HasSubstr("resuming from step 50"));
  ExpectMetrics("mlp/checkpoints/step-70", "table.csv", "mlp-finished.json");
  ExpectMetrics("mlp/model", "table.csv", "mlp-stopped.json");
}

TEST_F(FirstReleaseTest, EveryKindsModelOpensAndItsCheckpointResumes) {
  const std::map<std::string, std::string> files = {{"fm", "table.csv"},
                                                    {"mlp", "rows.svm"},
                                                    {"lstm_classifier", "table.csv"},
                                                    {"lstm_lm", "text.txt"},
                                                    {"resnet", "images"}};
  for (const auto& [kind, file] : files) {
    ExpectMetrics(kind + "/model", file, kind + "-stopped.json");
    ExpectMetrics(kind + "/checkpoints/step-3", file, kind + "-stopped.json");
    EXPECT_THAT(Lockstep({"train", kind + ".toml", "-n", "2"}).err,
                testing::HasSubstr("resuming from step 3"));
    ExpectMetrics(kind + "/model", file, kind + "-finished.json");
  }
}

TEST_F(FirstReleaseTest, ItsRunKeepsTheLastEpochAndLendsItsOptimizerState) {
  EXPECT_THAT(
      Lockstep({"train", "mlp.toml", "--set", "train.init_from=mlp", "--set", "train.output=next"})
          .err,
      testing::AllOf(testing::HasSubstr("goes on from mlp/checkpoints/step-3/optimizer"),
                     testing::HasSubstr("the best by")));
  for (const std::string epochs : {"2", "4"}) {
    EXPECT_THAT(
        Lockstep({"train", "mlp.toml", "--set", "train.epochs=" + epochs}).err,
        testing::HasSubstr(absl::StrCat("kept epoch ", epochs, " of ", epochs, ", the last")));
  }
}

TEST_F(FirstReleaseTest, ItsCommandLinesStillRun) {
  const Words lines = absl::StrSplit(folder_.Read("commands"), '\n', absl::SkipEmpty());
  ASSERT_GT(lines.size(), 10);
  for (const std::string& line : lines) {
    const Finished finished = Lockstep(absl::StrSplit(line, ' '), {"KEPT=1"});
    EXPECT_EQ(finished.status, 0) << line << "\n" << finished.err;
  }
}

}  // namespace
}  // namespace lockstep
