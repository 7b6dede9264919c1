#include "launcher/bench/projection.h"
#include "tests/support/support.h"

namespace lockstep {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

// One step of 1,024 samples, which exchanges a 1 MB bucket in no time.
Measurement Measured(int ranks, double compute) {
  return {.profile = {.steps = 1,
                      .samples = 1024,
                      .seconds = compute,
                      .ranks = std::vector<StepParts>(ranks, {.compute = compute}),
                      .collectives = 1,
                      .bytes = 2e6 * (ranks - 1) / ranks},
          .bucket_bytes = 1e6,
          .link = {1e30, 0}};
}

TEST(ScalingTest, RankListsAreSortedAndChecked) {
  EXPECT_THAT(RankCounts("4, 1,2", 1), ElementsAre(1, 2, 4));
  EXPECT_THAT(RankCounts(std::nullopt, 6), ElementsAre(1, 2, 4, 6));
  for (const char* list : {"", "0", "1,,2", "1,-2", "two", "1.5", "1;2", "99999999999"})
    EXPECT_THAT(ErrorOf([&] { RankCounts(list, 1); }), HasSubstr("is not a number of ranks"))
        << list;
  EXPECT_EQ(ErrorOf([] { RankCounts("1,2,2", 1); }), "--ranks: 2 is listed twice");
}

TEST(ScalingTest, ResultsStayOutOfTheJobsFolder) {
  EXPECT_EQ(ScalingFolder("", "/runs/a/"), "/runs/a-scaling");
  EXPECT_EQ(ScalingFolder("/runs/ab", "/runs/a"), "/runs/ab");
  for (const char* inside : {"/runs/a", "/runs/b/../a/x"})
    EXPECT_THAT(ErrorOf([&] { ScalingFolder(inside, "/runs/a"); }), HasSubstr("job's own"));
}

TEST(ScalingTest, EachCountGetsItsMedianAndSpread) {
  const std::vector<MeasuredPoint> points = Summarize(
      {Measured(2, 0.5), Measured(1, 1), Measured(2, 1), Measured(2, 0.8)}, /*weak=*/false);
  ASSERT_EQ(points.size(), 2);
  EXPECT_DOUBLE_EQ(points[1].samples_per_s, 1280);
  EXPECT_DOUBLE_EQ(points[1].efficiency, 0.625);
  EXPECT_DOUBLE_EQ(points[1].spread, 0.8);
}

TEST(ProjectionTest, AddsARingToWorkThatIsPartlyFixed) {
  const auto points = Summarize({Measured(1, 1), Measured(2, 0.6)}, /*weak=*/false);
  const std::vector<ScalingPoint> projected = Project(points[0], points[1], {.link = {1e6, 1e-3}});
  ASSERT_EQ(projected.back().ranks, 1024);
  const ScalingPoint& eight = projected[2];
  EXPECT_NEAR(eight.parts.compute, 0.2 + 0.8 / 8, 1e-12);
  EXPECT_NEAR(eight.parts.communication, 2 * 7 / 8.0 + 6e-3, 1e-12);
  EXPECT_NEAR(eight.efficiency, 1 / (8 * 2.056), 1e-12);
  EXPECT_EQ(eight.bottleneck, "communication");
}

TEST(ProjectionTest, TheUnionOfRowsGrowsAsItDidUpToTheWholeTable) {
  Measurement two = Measured(2, 1);
  two.bucket_bytes = 0;
  two.profile.bytes = 100;
  two.profile.sparse = {.local = 100, .merged = 150, .whole = 1000};
  const auto points = Summarize({Measured(1, 1), two}, /*weak=*/true);
  const auto projected = Project(points[0], points[1], {.weak = true, .link = {1, 0}});
  EXPECT_NEAR(projected[1].bytes, (100 + 225) * 3 / 4.0, 1e-9);
  EXPECT_NEAR(projected[9].bytes, (100 + 1000) * 1023 / 1024.0, 1e-9);
}

}  // namespace
}  // namespace lockstep
