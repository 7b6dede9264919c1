#include "tests/support/command.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <fstream>
#include <random>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "launcher/spawn/process.h"
#include "launcher/spawn/rank_monitor.h"
#include "ops/base/stopwatch.h"

namespace lockstep {
namespace {

constexpr const char* kMarker = "LOCKSTEP_TEST_MARKER";

// The label follows the first id, nine times in ten.
std::string DrawRows(int rows) {
  std::mt19937 random(rows);
  std::string text;
  for (int row = 0; row < rows; ++row) {
    const uint64_t first = random() % 10;
    const bool positive = (first < 5) != (random() % 10 == 0);
    absl::StrAppend(&text, positive ? "1 " : "0 ", first, ":1 ", 10 + random() % 10, ":0.5 20:1\n");
  }
  return text;
}

std::string VariableOf(pid_t process, const std::string& name) {
  std::ifstream environment(absl::StrCat("/proc/", process, "/environ"));
  for (std::string entry; std::getline(environment, entry, '\0');) {
    if (entry.starts_with(name + "=")) return entry.substr(name.size() + 1);
  }
  return "";
}

bool IsRankMonitor(pid_t process) {
  std::ifstream arguments(absl::StrCat("/proc/", process, "/cmdline"));
  std::string word;
  // A process that has ended has no words, and is no rank either.
  if (!std::getline(arguments, word, '\0')) return true;
  return std::getline(arguments, word, '\0') && word == kRankMonitorCommand;
}

}  // namespace

Words operator+(Words first, const Words& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

bool Eventually(const std::function<bool()>& holds, double seconds) {
  for (const Stopwatch waited; waited.seconds() < seconds; usleep(2000)) {
    if (holds()) return true;
  }
  return false;
}

void ExpectRefusal(const Finished& finished, const std::string& message) {
  EXPECT_EQ(finished.status, 2) << message;
  EXPECT_EQ(finished.out, "");
  EXPECT_THAT(finished.err, testing::MatchesRegex("lockstep: [^\n]*\n"));
  EXPECT_THAT(finished.err, testing::HasSubstr(message));
}

CommandTest::CommandTest() {
  folder_.Write("train.svm", DrawRows(203));
  folder_.Write("valid.svm", DrawRows(10));
  folder_.Write("job.toml", absl::StrCat(R"(
data = {train = "train.svm", valid = "valid.svm"}
model = {kind = "fm", factors = 4, hidden = [8]}
optimizer = {kind = "sgd", learning_rate = 0.2}
train = {output = "run", batch_size = 20, epochs = 5, device = ")",
                                         NameOf(TestDevice()), "\"}\n"));
}

void CommandTest::UseOverfittingJob() const {
  // The label follows the first id four times in five, and the other ids are noise.
  std::mt19937 random(1);
  for (const char* name : {"train.svm", "valid.svm"}) {
    std::string text;
    for (int row = 0; row < 200; ++row) {
      const uint64_t first = random() % 2;
      const bool positive = (first == 1) != (random() % 5 == 0);
      absl::StrAppend(&text, positive ? "1 " : "0 ", first, ":1 ", 2 + random() % 50, ":1");
      absl::StrAppend(&text, " ", 52 + random() % 50, ":1\n");
    }
    folder_.Write(name, text);
  }
  folder_.Write("job.toml", absl::StrCat(R"(
data = {train = "train.svm", valid = "valid.svm"}
model = {kind = "fm", factors = 0}
optimizer = {kind = "adagrad", learning_rate = 0.15}
train = {output = "run", batch_size = 20, epochs = 12, device = ")",
                                         NameOf(TestDevice()), "\"}\n"));
}

pid_t CommandTest::Start(const Words& command, const Words& variables) const {
  // UCX's memory hooks would add 0.4 s to every start.
  Words with_variables = {"env", "UCX_MEM_EVENTS=no",
                          absl::StrCat(kMarker, "=", folder_.path().string())};
  // A plain mpirun names its files by process id, which tests in other sandboxes may have too.
  for (const char* name : {"OMPI_MCA_btl_sm_backing_directory=", "PRTE_MCA_prte_tmpdir_base="})
    with_variables.push_back(name + folder_.path().string());
  if (TestDevice() == Device::kCpu) with_variables.emplace_back("CUDA_VISIBLE_DEVICES=");
  return StartChild(with_variables + variables + command, [&] {
    std::filesystem::current_path(folder_.path());
    dup2(creat("out", 0600), STDOUT_FILENO);
    dup2(creat("err", 0600), STDERR_FILENO);
  });
}

Finished CommandTest::Wait(pid_t process) const {
  int status = 0;
  waitpid(process, &status, 0);
  return {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status), folder_.Read("out"),
          folder_.Read("err")};
}

Finished CommandTest::Lockstep(Words arguments, const Words& variables) const {
  arguments.insert(arguments.begin(), Binary());
  return Wait(Start(arguments, variables));
}

std::string CommandTest::Succeed(const Words& arguments) const {
  const Finished finished = Lockstep(arguments);
  if (finished.status != 0)
    throw Failure("lockstep exited with ", finished.status, ": ", finished.err);
  return finished.out;
}

Words CommandTest::TrainWith(int ranks, const Words& assignments) const {
  return ResumeWith(ranks, assignments) + Words{"--fresh"};
}

Words CommandTest::ResumeWith(int ranks, const Words& assignments) const {
  Words words = {"train", folder_.path() / "job.toml", "-n", absl::StrCat(ranks)};
  for (const std::string& assignment : assignments)
    words.insert(words.end(), {"--set", assignment});
  return words;
}

std::vector<pid_t> CommandTest::Processes() const {
  std::vector<pid_t> found;
  for (const auto& entry : std::filesystem::directory_iterator("/proc")) {
    pid_t process = 0;
    if (absl::SimpleAtoi(entry.path().filename().string(), &process) &&
        VariableOf(process, kMarker) == folder_.path())
      found.push_back(process);
  }
  return found;
}

std::map<int, pid_t> CommandTest::RankProcesses() const {
  std::map<int, pid_t> ranks;
  for (const pid_t process : Processes()) {
    // A rank's monitor has its variables too.
    const std::string rank = VariableOf(process, "OMPI_COMM_WORLD_RANK");
    if (!rank.empty() && !IsRankMonitor(process)) ranks[std::stoi(rank)] = process;
  }
  return ranks;
}

std::vector<nlohmann::json> CommandTest::Records(const std::string& event,
                                                 const std::string& output) const {
  const std::vector<std::string> lines =
      absl::StrSplit(folder_.Read(output + "/metrics.jsonl"), '\n', absl::SkipEmpty());
  std::vector<nlohmann::json> records;
  for (const std::string& line : lines) {
    const auto record = nlohmann::json::parse(line);
    if (record.at("event") == event) records.push_back(record);
  }
  return records;
}

void CommandTest::ExpectGoldenPredictions(const std::string& name, const std::string& file) const {
  const std::filesystem::path fixture = std::filesystem::absolute("tests/fixtures") / name;
  const Words rows =
      absl::StrSplit(Succeed({"predict", fixture, fixture / file}), '\n', absl::SkipEmpty());
  const auto expected = nlohmann::json::parse(std::ifstream("tests/golden/" + name + ".json"));
  ASSERT_EQ(rows.size(), expected.size() + 1);
  for (size_t i = 0; i < expected.size(); ++i) {
    const std::pair<std::string, std::string> cells = absl::StrSplit(rows[i + 1], ',');
    EXPECT_EQ(cells.first, expected[i][0].get<std::string>()) << name;
    EXPECT_NEAR(std::stod(cells.second), expected[i][1], 5e-6) << name;
  }
}

Tensor CommandTest::Weights(const std::string& output) const {
  std::vector<Tensor> parts;
  for (const auto& [name, tensor] :
       LoadTensors(folder_.path() / output / "model/model.safetensors")) {
    parts.push_back(tensor.View({tensor.elements()}));
  }
  return Concatenate(parts);
}

}  // namespace lockstep
