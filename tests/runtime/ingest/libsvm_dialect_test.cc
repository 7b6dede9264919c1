// Telling label:weight from index:value, and libffm from LibSVM.

#include "runtime/ingest/libsvm/libsvm_source.h"
#include "tests/support/support.h"

namespace lockstep {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

class LibSvmDialectTest : public testing::Test {
 protected:
  // Each row's indices and any weight, with | after each row; or else the error.
  std::string Read(const std::string& text, const LibSvmRule& rule, int version = kReaderVersion,
                   bool skips_bad_rows = false) const {
    RowFormat format = LibSvmFormat(rule);
    format.skips_bad_rows = skips_bad_rows;
    std::string rows;
    const std::string error = ErrorOf([&] {
      StreamRows(DataFiles({folder_.Write("data", text)}, "", version), format,
                 [&](const RowBuilder& builder) {
                   const Rows chunk = builder.chunk();
                   for (int64_t i = 0; i < chunk.size(); ++i) {
                     for (const int32_t id : chunk[i].ids) absl::StrAppend(&rows, id);
                     if (chunk[i].weight != 1) absl::StrAppend(&rows, "x", chunk[i].weight);
                     rows += '|';
                   }
                 });
    });
    return error == "no error" ? rows : error;
  }

  static LibSvmRule ToPredict(const Names& classes, bool were_trained_on,
                              int64_t lowest_index = 0) {
    return {.labels = {.known = classes},
            .weights = {.were_trained_on = were_trained_on, .lowest_index = lowest_index}};
  }

  const LibSvmRule classes_ = {.labels = {.kind = LabelKind::kClass}};
  const LibSvmRule values_ = {.labels = {.kind = LabelKind::kValue}};
  const testing::Matcher<std::string> asks_ = HasSubstr("data.weighted_labels");
  ScratchFolder folder_;
};

TEST_F(LibSvmDialectTest, LabelledRowsMayHaveWeights) {
  EXPECT_EQ(Read("0:2 1:0.3\n1:.5 qid:1 2:1\n1 3:1\n0:0\n", classes_), "1x2|2x0.5|3|x0|");
  EXPECT_EQ(Read("+1:1 2:1\n-1:1 3:1\n", classes_), "2|3|");
  EXPECT_EQ(Read("2.5:2 7:0.3\n", values_), "7x2|");
  EXPECT_EQ(Read("4:2 1:0.3 2:1\n", values_), "12x2|");
  EXPECT_EQ(Read("4:2 7:1\n", values_), "7x2|");
}

TEST_F(LibSvmDialectTest, RowsThatLackTheirLabelsAreNotTakenForWeightedOnes) {
  EXPECT_THAT(Read("3:1 7:1\n4:1 8:1\n", classes_), AllOf(HasSubstr("data:1: "), asks_));
  EXPECT_THAT(Read("1:0.2 2:0.4\n1:0.6 2:0.1\n", classes_), asks_);
  EXPECT_THAT(Read("1:0.2 5:0.4\n3:0.6 4:0.1\n", values_), asks_);
  EXPECT_EQ(Read("0 1:1\n3:1 4:1\n", values_, kReaderVersion, /*skips_bad_rows=*/true), "1|");
  EXPECT_EQ(Read("3:1 7:1\n", {.labels = values_.labels, .weights = {.stated = true}}), "7|");
}

TEST_F(LibSvmDialectTest, ABadWeightOrFieldIsNamedWithItsLine) {
  for (const auto& [line, cause] :
       std::map<std::string, std::string>{{"1:-2 3:1", "weight is -2"},
                                          {"1:x 3:1", "weight in \"1:x\""},
                                          {"1:nan 3:1", "weight in \"1:nan\""},
                                          {":2 3:1", "has no label"},
                                          {"1 0:3:1", "either LibSVM or libffm"}}) {
    EXPECT_THAT(Read("-1:2 1:1\n-1:2 1:1\n" + line, classes_),
                AllOf(HasSubstr("data:3: "), HasSubstr(cause)));
  }
  for (const auto& [line, cause] :
       std::map<std::string, std::string>{{"1 3:1", "not libffm's field:index:value"},
                                          {"1 a:3:1", "not libffm's field:index:value"},
                                          {"1 0:-3:1", "is negative"},
                                          {"1 0:3:x", "not a finite number"},
                                          {"0:3:1 1:4:1", "not with a label"}}) {
    EXPECT_THAT(Read("1 0:1:1\n0 0:2:1\n" + line, classes_),
                AllOf(HasSubstr("data:3: "), HasSubstr(cause)));
  }
}

TEST_F(LibSvmDialectTest, AModelTrainedWithoutWeightsNeedsProofOfThem) {
  const LibSvmRule rule = ToPredict({"0", "1"}, /*were_trained_on=*/false);
  EXPECT_EQ(Read("1:3 1:1 4:1\n0:2 2:1\n", rule), "14|2|");
  EXPECT_EQ(Read("+1:3 2:1\n", rule), "2|");
  EXPECT_EQ(Read("1:0.3 2:1\n1:0.5 4:1\n", rule), "12|14|");
  EXPECT_EQ(Read("0:1 2:1\n1:1 4:1\n", rule), "02|14|");
  EXPECT_EQ(Read("0:3 2:1\n5:2 1:1\n", rule), "02|15|");
  EXPECT_THAT(Read("# top\n0:2 1:1\n1:0.5 2:1\n", rule), AllOf(HasSubstr("data:2: "), asks_));
}

TEST_F(LibSvmDialectTest, AModelTrainedOnWeightsExpectsThemWhereTheyFit) {
  const LibSvmRule rule = ToPredict({"0", "1"}, /*were_trained_on=*/true);
  EXPECT_EQ(Read("0:2 1:1\n1:0.5 2:1\n", rule), "1|2|");
  EXPECT_EQ(Read("0:2 1:0.1\n1:3 6:0.2\n", ToPredict({"0", "1"}, true, /*lowest_index=*/1)),
            "1|6|");
  EXPECT_EQ(Read("1:1 1:1 2:1\n", rule), "12|");
  EXPECT_EQ(Read("0 4:1\n1:1 2:1\n", rule), "4|2|");
  EXPECT_EQ(Read("1:0.5 2:1\n3:2 4:1\n", rule), "12|34|");
  for (const char* either :
       {"1:0.3 2:0.5\n1:0.1 2:0.7\n", "0:1 4:1\n1:1 5:1\n", "0:0.3 1:0.5\n1:0.2 2:0.1\n"})
    EXPECT_THAT(Read(either, rule), asks_) << either;

  const LibSvmRule regression = ToPredict({}, /*were_trained_on=*/true);
  EXPECT_EQ(Read("2.5:1 7:0.3\n", regression), "7|");
  EXPECT_EQ(Read("1:0.3 2:0.5\n1:0.1 2:0.7\n", regression), "12|12|");
  EXPECT_THAT(Read("3:1 7:1\n4:1 8:1\n", regression), asks_);
  EXPECT_EQ(Read("3:1 7:1\n4:1 8:1\n", ToPredict({}, true, /*lowest_index=*/5)), "7|8|");
  EXPECT_THAT(Read("3:1 7:1\n6:1 8:1\n", ToPredict({}, true, /*lowest_index=*/5)), asks_);
}

TEST_F(LibSvmDialectTest, RunsOfTheFirstReleaseStillSkipSuchRows) {
  const std::string text = "1 5:1\n-1:2 0:3:1\n1 0:4:1\n";
  EXPECT_EQ(Read(text, classes_, /*version=*/1, /*skips_bad_rows=*/true), "5|");
  EXPECT_EQ(Read(text, classes_, kReaderVersion, /*skips_bad_rows=*/true), "3x2|4|");
}

TEST_F(LibSvmDialectTest, ReadLibSvmGivesWeightsAndNeverDropsThem) {
  const std::filesystem::path file = folder_.Write("data", "-1:2 1:1\n1 2:1\n");
  Tensor weights;
  EXPECT_THAT(Values(ReadLibSvm({file}, {.weights = &weights}).labels()), ElementsAre(-1, 1));
  EXPECT_THAT(Values(weights), ElementsAre(2, 1));
  EXPECT_THAT(ErrorOf([&] { ReadLibSvm({file}); }), HasSubstr("set LibSvmOptions::weights"));
}

}  // namespace
}  // namespace lockstep
