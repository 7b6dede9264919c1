// LibSVM's label:weight and libffm's fields, through the commands.

#include "tests/support/command.h"

namespace lockstep {
namespace {

using testing::AllOf;
using testing::HasSubstr;

class LabelWeightsTest : public CommandTest {
 protected:
  void Train(const std::string& file, const std::string& rows, const Words& assignments = {},
             int ranks = 1) const {
    folder_.Write(file, rows);
    Succeed(TrainWith(ranks, Words{"data.train=" + file, "data.valid=" + file} + assignments));
  }

  std::string Predict(const std::string& rows, const Words& options = {}) const {
    folder_.Write("new", rows);
    return Succeed(Words{"predict", "run", "new"} + options);
  }
};

TEST_F(LabelWeightsTest, AWeightCountsAsThatManyRows) {
  Train("repeated.svm", "0 1:1 3:1\n0 1:1 3:1\n0 1:1 3:1\n1 2:1 3:1\n");
  const Tensor repeated = Weights();
  Train("weighted.svm", "0:3 1:1 3:1\n1 2:1 3:1\n1:0 1:1\n", {}, /*ranks=*/2);
  EXPECT_LT(LargestDifference(Weights(), repeated), 1e-5);
  Train("plain.svm", "0 1:1 3:1\n1 2:1 3:1\n");
  EXPECT_GT(LargestDifference(Weights(), repeated), 0.01);
}

TEST_F(LabelWeightsTest, AModelOfWeightedRowsPredictsFilesWithAndWithoutLabels) {
  const std::string weighted = "0:2 1:1\n1:0.5 2:1\n";
  Train("weighted.svm", weighted);
  EXPECT_THAT(Succeed({"eval", "run", "weighted.svm"}), HasSubstr("\"samples\":2"));
  const std::string expected = Predict("? 1:1\n? 2:1\n");
  EXPECT_EQ(Predict(weighted), expected);
  EXPECT_EQ(Predict("0:1 1:1\n1:1 2:1\n"), expected);
  EXPECT_EQ(Predict("1:1\n2:1\n"), expected);

  const std::string either = "1:1 2:1\n";
  folder_.Write("new", either);
  ExpectRefusal(Lockstep({"predict", "run", "new"}), "Set data.weighted_labels");
  EXPECT_EQ(Predict(either, {"--set", "data.weighted_labels=true"}), Predict("? 2:1\n"));
  EXPECT_EQ(Predict(either, {"--set", "data.weighted_labels=false"}), Predict("? 1:1 2:1\n"));
}

TEST_F(LabelWeightsTest, LibFfmTrainsAndPredictsAsItsIndicesDo) {
  Train("plain.svm", "1 3:1 9:0.5\n0 4:1 9:2\n");
  const Tensor plain = Weights();
  const std::string expected = Predict("3:1 9:0.5\n4:1 9:2\n");
  const std::string fields = "1 0:3:1 1:9:0.5\n0 0:4:1 1:9:2\n";
  for (const auto& [file, keys] : std::map<std::string, Words>{
           {"fields.ffm", {}}, {"fields.txt", {}}, {"fields.csv", {"data.format=libffm"}}}) {
    Train(file, fields, keys);
    EXPECT_TRUE(SameBits(Weights(), plain)) << file;
  }
  EXPECT_EQ(Predict(fields), expected);
  EXPECT_EQ(Predict("0:3:1 1:9:0.5\n0:4:1 1:9:2\n"), expected);
  EXPECT_EQ(Predict("1:2 0:3:1 1:9:0.5\n0:1 0:4:1 1:9:2\n"), expected);

  folder_.Write("new", "1 0:3:1 1:4:1\n0 0:3:1 1:3:1\n");
  EXPECT_THAT(Lockstep({"eval", "run", "new"}).err,
              HasSubstr("new:2: two fields of the row share an index"));
}

TEST_F(LabelWeightsTest, InspectTellsBothByTheirContents) {
  folder_.Write("a", "0:2 1:1\n1:0.5 2:1\n2:1 2:1\n");
  EXPECT_THAT(Succeed({"inspect", "a"}),
              AllOf(HasSubstr("format: LibSVM"), HasSubstr("3 labels"), HasSubstr("\"mlp\"")));
  folder_.Write("b", "1 0:3:1 1:9:0.5\n0 0:4:1 1:9:2\n");
  EXPECT_THAT(Succeed({"inspect", "b"}), AllOf(HasSubstr("format: libffm"), HasSubstr("2 labels")));
  EXPECT_THAT(Succeed({"inspect", "b", "--set", "data.format=libffm"}), HasSubstr("features: 10"));
}

}  // namespace
}  // namespace lockstep
