#include <sys/wait.h>

#include <csignal>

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

}  // namespace
}  // namespace lockstep
