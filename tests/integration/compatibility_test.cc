#include <fstream>

#include "absl/strings/str_split.h"
#include "tests/support/command.h"

namespace lockstep {
namespace {

// Copies the first release's runs, each stopped at step 3. KIND-stopped.json has a model's metrics
// at that step, and KIND-finished.json those at the end of its run.
class FirstReleaseTest : public CommandTest {
 protected:
  FirstReleaseTest() {
    namespace fs = std::filesystem;
    const fs::path frozen = "tests/fixtures/release_v1";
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
