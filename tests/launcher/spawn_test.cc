#include <sys/wait.h>

#include <csignal>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "launcher/spawn/elastic_hosts.h"
#include "launcher/spawn/hosts.h"
#include "launcher/spawn/job_status.h"
#include "launcher/spawn/report.h"
#include "tests/support/support.h"

namespace lockstep {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

TEST(HostListTest, ReadsListsAndHostfilesAsPeopleWriteThem) {
  const auto expected = ElementsAre(Host{"a", 8}, Host{"b.x", 4});
  EXPECT_THAT(ParseHosts("a:8, b.x,", 4), expected);
  const ScratchFolder folder;
  EXPECT_THAT(
      ReadHostfile(
          folder.Write("hosts", "\xEF\xBB\xBF# GPUs\r\na slots = 6 max_slots=8\r\n\r\nb.x\r\na:2"),
          4),
      expected);
}

TEST(HostListTest, RefusesWhatSshWouldTakeForAnOptionOrACommand) {
  for (const char* list : {"-oProxyCommand", "a;b", "$(a)"})
    EXPECT_THAT(ErrorOf([&] { ParseHosts(list, 1); }), HasSubstr("is not a host's name"));
  for (const char* list : {"a:0", "a:x", "a b c"})
    EXPECT_THAT(ErrorOf([&] { ParseHosts(list, 1); }), HasSubstr("is not NAME"));
  EXPECT_THAT(ErrorOf([&] { ParseHosts("a:2147483647,a:1", 1); }), HasSubstr("the limits are"));
}

TEST(ReportTest, CarriesAnyBytesAndIsToldFromMpirunsOwnLines) {
  const std::string text("@monitor 1 s \n\0\r", 16);
  const Report report = Report::FromLine("[tag] " + Report{3, Report::Kind::kOutput, text}.ToLine())
                            .value_or(Report{});
  EXPECT_EQ(report.rank, 3);
  EXPECT_EQ(report.text, text);
  EXPECT_FALSE(Report::FromLine("prterun noticed that a process exited\n").has_value());
}

class JobStatusTest : public testing::Test {
 protected:
  JobStatusTest() {
    for (int rank = 0; rank < 3; ++rank) status_.NoteAlive(rank, rank == 0 ? "a" : "b");
  }

  const Launch launch_{.program = RankProgram::kTrainer, .ranks = 3, .timeout_seconds = 10};
  JobStatus status_{launch_};
};

TEST_F(JobStatusTest, BlamesTheRankThatCrashedAndNotThoseThatNoticed) {
  status_.NoteStatus(0, W_EXITCODE(1, 0));
  status_.NoteStatus(2, SIGSEGV);
  const Ending ending = status_.Conclude(std::nullopt);
  EXPECT_EQ(ending.message, "rank 2 was ended by signal 11 (SIGSEGV) on host b");
  EXPECT_TRUE(ending.may_restart);
}

TEST_F(JobStatusTest, AnMpirunThatExitsWithZeroEarlyIsNoSuccess) {
  status_.NoteStatus(0, 0);
  EXPECT_EQ(status_.Conclude(0).status, 1);
}

TEST_F(JobStatusTest, AStoppedTrainerHasSavedOnlyIfItsRanksSaySo) {
  status_.NoteStop(SIGTERM);
  const Ending unsaved = status_.Conclude(0);
  EXPECT_EQ(unsaved.status, 1);
  EXPECT_FALSE(unsaved.may_restart);
  for (int rank = 0; rank < 3; ++rank) status_.NoteStatus(rank, W_EXITCODE(75, 0));
  EXPECT_EQ(status_.Conclude(0).status, 75);
}

TEST_F(JobStatusTest, NamesTheRanksOfASilentHost) {
  status_.Pass(12);
  EXPECT_FALSE(status_.IsOver());
  status_.NoteAlive(0, "a");
  status_.Pass(1);
  EXPECT_TRUE(status_.IsOver());
  EXPECT_EQ(status_.Conclude(std::nullopt).message,
            "no word for 10 s from rank 1 on host b and rank 2 on host b");
}

TEST_F(JobStatusTest, BlamesTheHostOfTheRankThatCrashed) {
  status_.NoteStatus(0, W_EXITCODE(1, 0));
  status_.NoteStatus(2, SIGSEGV);
  EXPECT_THAT(status_.Conclude(1).blamed_hosts, ElementsAre("b"));
}

TEST_F(JobStatusTest, BelievesTheWatchdogAndNotARankThatMpiAbortedAfterwards) {
  status_.NoteOutput(
      "lockstep: rank 0 on host a gave no sign of life for 10 s: frozen, as rank 2 says\n");
  status_.NoteStatus(1, W_EXITCODE(1, 0));
  status_.NoteStatus(2, W_EXITCODE(14, 0));
  const Ending ending = status_.Conclude(1);
  EXPECT_THAT(ending.blamed_hosts, ElementsAre("a"));
  EXPECT_EQ(ending.message, "rank 0 on host a had to be ended");
}

class ElasticHostsTest : public testing::Test {
 protected:
  // The next attempt's hosts, after one for which `blamed` is to blame.
  std::string After(const std::set<std::string>& blamed) {
    elastic_.NoteFailure({.first_host = "B", .blamed_hosts = blamed});
    if (!elastic_.Choose(next_)) return "none";
    std::string names;
    for (const Host& host : next_.hosts) names += host.name;
    return absl::StrCat(names, next_.ranks);
  }

  std::string listed_ = "a:2,b:2,c:2";
  std::string dead_;
  std::string with_run_ = "b";
  std::string said_;
  Launch next_{.ranks = 6,
               .hosts = ParseHosts(listed_, 1),
               .elastic = {4, 7, [this] { return ParseHosts(listed_, 1); }}};
  // A host's own name for itself is in capitals.
  ElasticHosts elastic_{next_,
                        [this](const std::vector<Host>& hosts) {
                          ElasticHosts::Answers answers;
                          for (const Host& host : hosts) {
                            if (!absl::StrContains(dead_, host.name))
                              answers[host.name] = {absl::AsciiStrToUpper(host.name),
                                                    absl::StrContains(with_run_, host.name)};
                          }
                          return answers;
                        },
                        [this](const std::string& message) { said_ += message + "\n"; }};
};

TEST_F(ElasticHostsTest, LeavesOutAHostAtItsSecondFailureUnlessTheJobNeedsIt) {
  EXPECT_EQ(After({"C"}), "bac6");
  EXPECT_EQ(After({"C"}), "ba4");
  EXPECT_THAT(said_,
              HasSubstr("leaving out host c, which has failed 2 times\ngoing on with 4 ranks"));
  dead_ = "a";
  EXPECT_EQ(After({}), "bc4");
  dead_ = "ac";
  EXPECT_EQ(After({}), "none");
}

TEST_F(ElasticHostsTest, KeepsTheOnlyHostThatHasTheRunAndPutsOneThatSeesItFirst) {
  After({"B"});
  EXPECT_EQ(After({"B"}), "bac6");
  with_run_ = "bc";
  EXPECT_EQ(After({}), "ca4");
}

TEST_F(ElasticHostsTest, WarnsThatAFirstHostThatNeverAnsweredMayHoldARun) {
  dead_ = "a";
  with_run_ = "";
  EXPECT_TRUE(elastic_.Choose(next_));
  EXPECT_THAT(said_, HasSubstr("if host a holds an earlier run"));
}

TEST_F(ElasticHostsTest, GrowsUpToItsLimitAndOutlivesABrokenHostFile) {
  listed_ += ",d:8";
  EXPECT_EQ(After({}), "bacd7");
  listed_ = "a:x";
  EXPECT_EQ(After({}), "bacd7");
  EXPECT_THAT(said_, HasSubstr("keeping the last list of hosts"));
}

}  // namespace
}  // namespace lockstep
