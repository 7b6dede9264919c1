#include <bit>
#include <csignal>
#include <cstring>

#include "absl/crc/crc32c.h"
#include "absl/strings/str_split.h"
#include "runtime/world/host.h"
#include "tests/support/command.h"

namespace lockstep {
namespace {

using Json = nlohmann::json;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;
using ReportTest = CommandTest;
using ScalingCommandTest = CommandTest;

TEST_F(ReportTest, EveryRunHasOneThatStandsAloneAndKeepsNamesAsText) {
  const std::string run = "<img src=x>&\"";
  Succeed(TrainWith(2, {"train.output=" + run, "train.log_every=5"}));
  const std::string page = folder_.Read(run + "/report.html");
  EXPECT_THAT(page, AllOf(HasSubstr("Run &lt;img src=x&gt;&amp;&quot;"),
                          HasSubstr("Validation auc"), HasSubstr("rank 1"),
                          HasSubstr("dense all-reduce"), HasSubstr("Samples a second")));
  for (const char* outside : {"<img", "<script", "://", "url("})
    EXPECT_THAT(page, Not(HasSubstr(outside)));

  std::filesystem::remove(folder_.path() / run / "report.html");
  EXPECT_EQ(Succeed({"report", run}), run + "/report.html\n");
  EXPECT_EQ(folder_.Read(run + "/report.html"), page);
}

TEST_F(ReportTest, IsDrawnForARunningJobAndWhenItStops) {
  const pid_t job = Start(Words{Binary()} + TrainWith(1, {"train.epochs=100000000"}));
  ASSERT_TRUE(Eventually([&] { return Exists("run/profile.json"); }));
  Succeed({"report", "run"});
  EXPECT_THAT(folder_.Read("run/report.html"), HasSubstr("A step on each rank"));
  std::filesystem::remove(folder_.path() / "run/report.html");
  kill(job, SIGTERM);
  EXPECT_EQ(Wait(job).status, 75);
  EXPECT_TRUE(Exists("run/report.html"));
}

TEST_F(ReportTest, OddRecordsAreDrawnOrPassedOver) {
  std::filesystem::create_directory(folder_.path() / "run");
  ExpectRefusal(Lockstep({"report", "run"}), "it has no metrics.jsonl");
  folder_.Write("run/metrics.jsonl", R"({"step":1,"loss":null}
{"step":2,"loss":1e300,"valid":{"<b>":0.5,"auc":null}}
{"step":3,"lo)");
  Succeed({"report", "run"});
  EXPECT_THAT(folder_.Read("run/report.html"),
              AllOf(HasSubstr("Validation &lt;b&gt;"), Not(HasSubstr("nan"))));
  folder_.Write("run/profile.json", "{}");
  ExpectRefusal(Lockstep({"report", "run"}), "profile.json");
}

TEST_F(ReportTest, TensorBoardGetsCheckedRecordsOfTheLoggedValues) {
  Succeed(TrainWith(1, {"train.log_every=5"}));
  const std::string file =
      folder_.Read(std::filesystem::directory_iterator(folder_.path() / "run/tensorboard")->path());
  const auto checked = [&](size_t at, size_t size) {
    const auto crc = static_cast<uint32_t>(absl::ComputeCrc32c(file.substr(at, size)));
    const uint32_t masked = std::rotr(crc, 15) + 0xA282EAD8;
    EXPECT_EQ(std::memcmp(&masked, &file.at(at + size), 4), 0);
    return file.substr(at, size);
  };
  Words events;
  for (size_t at = 0; at < file.size(); at += 16 + events.back().size()) {
    uint64_t size = 0;
    std::memcpy(&size, checked(at, 8).data(), 8);
    events.push_back(checked(at + 12, size));
  }
  EXPECT_THAT(events.front(), HasSubstr("brain.Event:2"));
  const float auc = Records("epoch").back()["valid"]["auc"];
  EXPECT_THAT(events.back(),
              HasSubstr("valid/auc\x15" + std::string(reinterpret_cast<const char*>(&auc), 4)));
}

Words Scaling(const Words& flags) {
  return Words{"bench", "scaling", "job.toml", "--seconds=0.05"} + flags;
}

TEST_F(ScalingCommandTest, GivesALineForEachCountAndLeavesTheJobsOutputAlone) {
  const Words lines = absl::StrSplit(
      Succeed(Scaling({"--ranks", "2,1", "--json", "--repeats=2", "--set=train.backend=mpi"})),
      '\n', absl::SkipEmpty());
  ASSERT_EQ(lines.size(), 2);
  const Json one = Json::parse(lines[0]);
  const Json two = Json::parse(lines[1]);
  EXPECT_EQ(one["efficiency"], 1);
  EXPECT_EQ(two["ranks"], 2);
  EXPECT_DOUBLE_EQ(two["efficiency"],
                   two["samples_per_s"].get<double>() / 2 / one["samples_per_s"].get<double>());
  EXPECT_EQ(one["cores"], two["cores"]);
  EXPECT_GT(two["bytes"], 0);
  EXPECT_FALSE(Exists("run"));
  EXPECT_EQ(Json::parse(folder_.Read("run-scaling/scaling.json"))["measured"][1], two);
  EXPECT_THAT(folder_.Read("run-scaling/scaling.html"), HasSubstr("Projection, not measured"));
}

TEST_F(ScalingCommandTest, ProjectsWeakScalingAndWarnsOfASharedCore) {
  const Finished finished =
      Lockstep(Scaling({"--ranks=2", "--weak", "--repeats=1", "--bandwidth=25", "--latency=3",
                        "--set=train.device=cpu"}),
               {absl::StrCat("OMP_NUM_THREADS=", UsableCores())});
  EXPECT_EQ(finished.status, 0);
  EXPECT_THAT(finished.err, HasSubstr("threads share a core"));
  EXPECT_THAT(
      finished.out,
      AllOf(HasSubstr("Weak scaling"), HasSubstr("\n 1024 "),
            HasSubstr("Projection, not measured: for 25 Gbit/s a rank (as given) and 3 us")));
}

TEST_F(ScalingCommandTest, RefusesWhatItCannotMeasure) {
  ExpectRefusal(Lockstep(Scaling({"--ranks", "1,0"})), "\"0\" is not a number of ranks");
  ExpectRefusal(Lockstep(Scaling({"--ranks", "1,4", "--hosts", "localhost:2"})),
                "--ranks 4 is more than the 2 slots");
  ExpectRefusal(Lockstep(Scaling({"--bandwidth", "nan"})), "--bandwidth");
  ExpectRefusal(Lockstep(Scaling({"--ranks=2", "--weak", "--set=train.batch_size=200",
                                  "--set=train.device=cpu"})),
                "only 203 samples");
  const Finished launched = Lockstep(Words{"run", "-n", "2", "--", Binary()} + Scaling({}));
  EXPECT_EQ(launched.status, 2);
  EXPECT_THAT(launched.err, HasSubstr("starts its own ranks"));
}

}  // namespace
}  // namespace lockstep
