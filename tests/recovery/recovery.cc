#include "tests/recovery/recovery.h"

#include <algorithm>
#include <csignal>

namespace lockstep {

RecoveryTest::~RecoveryTest() {
  EXPECT_TRUE(AllProcessesEnd());
  for (const pid_t process : Processes()) kill(process, SIGKILL);
}

void RecoveryTest::UseTextJob() const {
  std::string csv = "text,label\n";
  for (int row = 0; row < 107; ++row) {
    for (int word = 0; word < row % 7; ++word) absl::StrAppend(&csv, "w", row * word % 13, " ");
    absl::StrAppend(&csv, "c", row % 3, ",", row % 3, "\n");
  }
  folder_.Write("texts.csv", csv);
  folder_.Write("job.toml", absl::StrCat(R"(
data = {train = "texts.csv", valid = "texts.csv"}
model = {kind = "lstm_classifier", embedding = 6, hidden = 8, dropout = 0.3}
optimizer = {kind = "adam", learning_rate = 0.01}
train = {output = "run", batch_size = 10, epochs = 5, device = ")",
                                         NameOf(TestDevice()), "\"}\n"));
}

Finished RecoveryTest::RunFaulty(int ranks, const Words& fault, const Words& options,
                                 const Words& variables) const {
  const Words program = {"--", FaultyJob()};
  return Lockstep(Words{"run", "-n", absl::StrCat(ranks)} + options + program + fault, variables);
}

pid_t RecoveryTest::StartEndless(const Words& prefix, const Words& arguments) const {
  std::filesystem::remove_all(folder_.path() / "run");
  const pid_t launcher =
      Start(prefix + Words{Binary()} + arguments +
            Words{"--set", "train.epochs=1000000000", "--set", "train.checkpoint_every=50"});
  EXPECT_TRUE(Eventually([&] { return !Checkpoints().empty(); })) << folder_.Read("err");
  return launcher;
}

void RecoveryTest::SignalEveryProcess(int signal) const {
  for (const pid_t process : Processes()) kill(process, signal);
}

std::string RecoveryTest::ExpectStoppedAndSaved(const Finished& stopped) const {
  EXPECT_EQ(stopped.status, 75);
  const std::string words = "lockstep: stopped by a signal at step ";
  const size_t found = stopped.err.find(words);
  if (found == std::string::npos) throw Failure("no step was saved: ", stopped.err);
  const std::string step = absl::StrCat(std::stoi(stopped.err.substr(found + words.size())));
  EXPECT_THAT(Checkpoints(), testing::Contains("step-" + step));
  return step;
}

std::vector<nlohmann::json> RecoveryTest::History(const std::string& output) const {
  std::vector<nlohmann::json> records = Records("step", output);
  std::ranges::copy(Records("epoch", output), std::back_inserter(records));
  for (nlohmann::json& record : records) {
    // Which algorithm runs, and so the traffic, follows from an estimate that is not saved. Nor are
    // a GPU's captured graphs.
    for (const char* name :
         {"gpu", "seconds", "samples_per_s", "bytes", "sparse_algorithm", "sparse_exchanges"})
      record.erase(name);
  }
  return records;
}

Words RecoveryTest::Checkpoints(const std::string& output) const {
  Words names;
  std::error_code absent;
  for (const auto& entry :
       std::filesystem::directory_iterator(folder_.path() / output / "checkpoints", absent)) {
    if (entry.path().filename().string().starts_with("step-"))
      names.push_back(entry.path().filename());
  }
  std::ranges::sort(names);
  return names;
}

}  // namespace lockstep
