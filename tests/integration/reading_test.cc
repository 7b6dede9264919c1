// Files that are easy to misread, through the commands.

#include <fstream>

#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "tests/support/command.h"

namespace lockstep {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

// Its table.csv has 60 rows, whose label is whether the size is above 30.
class ReadingTest : public CommandTest {
 protected:
  ReadingTest() {
    for (int size = 1; size <= 60; ++size)
      absl::StrAppend(&rows_, "town", size % 3, ",", size, ",", size > 30 ? 1 : 0, "\n");
    folder_.Write("table.csv", kHeader + rows_);
    folder_.Write("job.toml",
                  absl::StrCat("data.train = 'table.csv'\nmodel.features = 256\n"
                               "optimizer.learning_rate = 0.1\ntrain = {output = 'run', "
                               "batch_size = 10, epochs = 10, device = '",
                               NameOf(TestDevice()), "'}\n"));
  }

  // The lines that `predict` prints for a file with these contents, without their header.
  Words Predict(const std::string& contents) const {
    folder_.Write("new", contents);
    const Words lines = absl::StrSplit(Succeed({"predict", "run", "new"}), '\n', absl::SkipEmpty());
    return {lines.begin() + 1, lines.end()};
  }

  // Trains on `contents`, expects the weights that the clean file gives, and returns the log.
  std::string TrainLikeClean(const std::string& contents) const {
    Succeed(TrainWith(1));
    const Tensor clean = Weights();
    folder_.Write("other.csv", contents);
    const Finished finished = Lockstep(TrainWith(1, {"data.train=other.csv"}));
    EXPECT_EQ(finished.status, 0) << finished.err;
    EXPECT_TRUE(SameBits(Weights(), clean));
    return finished.err;
  }

  static std::string Safetensors(const std::string& header, size_t data_bytes) {
    const uint64_t length = header.size();
    return std::string(reinterpret_cast<const char*>(&length), sizeof(length)) + header +
           std::string(data_bytes, '\0');
  }

  static constexpr const char* kHeader = "town,size,label\n";
  std::string rows_;
};

TEST_F(ReadingTest, PredictGivesALineForEachRecordEmptyOrNot) {
  Succeed(TrainWith(1));
  const Words alone = Predict("town,size\ntown1,5\n,NA\ntown2,55\n");
  ASSERT_EQ(alone.size(), 3);
  const std::string& empty = alone[1];
  EXPECT_EQ(Predict("town,size\ntown1,5\n,\ntown2,55\n"), alone);
  EXPECT_THAT(Predict("town,size\n,\ntown1,5\n\n\"\",\"\"\n , \n# note\ntown2,55\n,\n,\n"),
              testing::ElementsAre(empty, alone[0], empty, empty, alone[2]));
  EXPECT_THAT(Predict("town,size\ntown1,5\ntown2,55\nTotal,60\n"),
              testing::ElementsAre(alone[0], alone[2], ","));

  folder_.Write("table.csv", rows_);
  Succeed(TrainWith(1));
  const Words bare = Predict("town1,5\n,NA\ntown2,55\n");
  EXPECT_THAT(Predict(",\ntown1,5\n,\ntown2,55\n"),
              testing::ElementsAre(bare.at(1), bare[0], bare[1], bare.at(2)));
}

TEST_F(ReadingTest, ATextClassifierPredictsAnEmptyRecordToo) {
  folder_.Write("job.toml",
                "data = {train = 'table.csv', text_column = 'town'}\nmodel = {kind = "
                "'lstm_classifier', embedding = 4, hidden = 4}\ntrain.output = 'run'\n");
  Succeed(TrainWith(1, {"train.max_steps=1"}));
  EXPECT_EQ(Predict("id,town\n1,town1\n,\n3,town2\n"), Predict("id,town\n1,town1\n2,\n3,town2\n"));
}

TEST_F(ReadingTest, ARowOfTotalsIsLeftOutWithANote) {
  EXPECT_THAT(TrainLikeClean(kHeader + rows_ + "Total,1830,30\n"),
              HasSubstr("other.csv:62: skipped a row of totals"));
}

TEST_F(ReadingTest, EverySkippedLineGetsANote) {
  const std::string notes = TrainLikeClean(absl::StrCat(
      "Exported on Monday\n", kHeader,
      absl::StrReplaceAll(
          rows_, {{"town1,4,", "# checked\n,,\ntown1,4,"}, {"town1,7,", "# a, b, c, d\ntown1,7,"}}),
      kHeader));
  EXPECT_THAT(notes, AllOf(HasSubstr("other.csv:1: skipped a line above the table\n"),
                           HasSubstr("other.csv:6: skipped a comment line (and 1 more)"),
                           HasSubstr("other.csv:7: skipped an empty row"),
                           HasSubstr("other.csv:66: skipped a repeat of the header")));
}

TEST_F(ReadingTest, SpacesSeparateColumnsWhoseCellsHoldSemicolons) {
  const std::string spaced = absl::StrReplaceAll(rows_, {{",", " "}, {"town", "[1;2;3;4]"}});
  folder_.Write("table.csv", kHeader + absl::StrReplaceAll(rows_, {{"town", "[1;2;3;4]"}}));
  TrainLikeClean("town size label\n" + spaced);
  EXPECT_EQ(Predict("town size\n[1;2;3;4]0 3\n").size(), 1);
  folder_.Write("log.txt", "town size label\n" + spaced);
  EXPECT_THAT(Succeed({"inspect", "log.txt"}),
              AllOf(HasSubstr("3 columns"), HasSubstr("separator = \" \""),
                    HasSubstr("label_column = \"label\"")));
}

TEST_F(ReadingTest, InfinitiesAreTheExtremesOfTheirColumn) {
  for (const char* numbers : {"data.numbers=bucketed", "data.numbers=scaled"}) {
    folder_.Write("table.csv", kHeader + rows_ + "town0,inf,1\ntown1,-Infinity,0\ntown2,<NA>,0\n");
    Succeed(TrainWith(1, {numbers}));
    const Words extremes = Predict("town,size\ntown0,60\ntown0,1\ntown0,\ntown0,\n");
    EXPECT_THAT(extremes, testing::ElementsAre(testing::StartsWith("1,"), testing::StartsWith("0,"),
                                               testing::_, testing::_));
    EXPECT_EQ(Predict("town,size\ntown0,+Inf\ntown0,-inf\ntown0,<NA>\ntown0,-nan(ind)\n"),
              extremes);
  }
  const auto column = nlohmann::json::parse(folder_.Read("run/model/model.json"))["schema"][1];
  EXPECT_EQ(column["mean"], 30.5);
}

TEST_F(ReadingTest, PredictDoesNotTakeAWeightedLabelForAFeature) {
  folder_.Write("two.svm", "0 1:1 3:1\n1 2:1 4:1\n");
  Succeed(TrainWith(1, {"data.train=two.svm"}));
  folder_.Write("weighted.svm", "# weighted\n1:3 2:1 4:1\n0:0.25 1:1\n");
  ExpectRefusal(Lockstep({"predict", "run", "weighted.svm"}),
                "weighted.svm:2: \"1:3\" may be label:weight");
  EXPECT_EQ(Predict("1:3 2:1\n1:0.5 4:1\n"), Predict("0 1:3 2:1\n0 1:0.5 4:1\n"));
  EXPECT_EQ(Predict("0:3 2:1\n1:2 4:1\n3:1\n"), Predict("? 0:3 2:1\n? 1:2 4:1\n? 3:1\n"));
}

// This holds in the GPU bundle too, which has no Parquet reader.
TEST_F(ReadingTest, AParquetFileIsNamedAsOne) {
  folder_.Write("t.parquet", std::string("PAR1\x15\x04\x15\x10\0\0PAR1", 14));
  ExpectRefusal(Lockstep({"inspect", "t.parquet"}), "Parquet");
  ExpectRefusal(Lockstep(TrainWith(1, {"data.train=t.parquet"})), "Parquet");
  folder_.Write("genes.csv", "PAR1,PAR2,label\n" + rows_);
  EXPECT_THAT(Succeed({"inspect", "genes.csv"}), HasSubstr("rows: 60"));
}

TEST_F(ReadingTest, ADamagedCacheIsNamedAndBuiltAgain) {
  Succeed(TrainWith(1, {"data.cache=shared"}));
  const Tensor expected = Weights();
  for (const auto& entry : std::filesystem::directory_iterator(folder_.path() / "shared"))
    std::fstream(entry.path()) << std::string(64, '\0');
  EXPECT_THAT(Lockstep(TrainWith(1, {"data.cache=shared"})).err,
              HasSubstr("is damaged; building it again"));
  EXPECT_TRUE(SameBits(Weights(), expected));
}

TEST_F(ReadingTest, InspectDescribesEveryTypeOfSafetensors) {
  const std::string stem = "encoder.layers.11.attention.output.dense.weight_";
  const std::vector<std::pair<int, Words>> types_by_bits = {
      {4, {"F4"}},
      {6, {"F6_E2M3", "F6_E3M2"}},
      {8, {"BOOL", "U8", "I8", "F8_E5M2", "F8_E4M3", "F8_E8M0", "F8_E4M3FNUZ", "F8_E5M2FNUZ"}},
      {16, {"I16", "U16", "F16", "BF16"}},
      {32, {"I32", "U32", "F32"}},
      {64, {"C64", "F64", "I64", "U64"}}};
  nlohmann::json header = {{"__metadata__", {{"head", stem + "F16"}}}};
  int size = 0;
  for (const auto& [bits, types] : types_by_bits) {
    for (const std::string& type : types) {
      header[stem + type] = {{"dtype", type},
                             {"shape", {2, 1, 1, 1, 1, 1, 1, 1, 4}},
                             {"data_offsets", {size, size + bits}}};
      size += bits;
    }
  }
  folder_.Write("weights.bin", Safetensors(header.dump(), size));
  const std::string printed = Succeed({"inspect", "weights.bin"});
  EXPECT_THAT(printed, AllOf(HasSubstr("parameters: 176"),
                             HasSubstr(stem + "BF16\" bfloat16 [2, 1, 1, 1, 1, 1, 1, 1, 4]"),
                             HasSubstr("tied to \"" + stem + "F16\"")));
  for (const auto& [bits, types] : types_by_bits) {
    for (const std::string& type : types) EXPECT_THAT(printed, HasSubstr("1 " + type));
  }
  folder_.Write("foreign/model.safetensors", Safetensors("{}", 0));
  folder_.Write("foreign/model.json", "{}");
  EXPECT_THAT(Succeed({"inspect", "foreign/model.safetensors"}), HasSubstr("parameters: 0"));
}

// The first release stopped this run at step 3. It read the row of totals, only the first gzip
// member, the index as a feature, and "<NA>" and "inf" as categories.
TEST_F(ReadingTest, ARunOfTheFirstReleaseResumesOnTheRowsThatItBeganWith) {
  namespace fs = std::filesystem;
  const fs::path fixture = "tests/fixtures/reader_v1";
  for (const auto& entry : fs::recursive_directory_iterator(fixture)) {
    const fs::path copy = folder_.path() / "old" / entry.path().lexically_relative(fixture);
    fs::create_directories(copy.parent_path());
    if (!entry.is_directory()) std::ofstream(copy) << std::ifstream(entry.path()).rdbuf();
  }
  EXPECT_THAT(Lockstep({"train", "old/job.toml", "-n", "2", "--set=train.max_steps=7"}).err,
              AllOf(HasSubstr("resuming from step 3"), HasSubstr("an earlier release")));
  EXPECT_THAT(Lockstep({"train", "old/job.toml", "-n", "1"}).err,
              HasSubstr("resuming from step 7"));
  EXPECT_LT(LargestDifference(Weights("old/run"), Weights("old/finished")), 1e-5);
  EXPECT_THAT(Succeed({"eval", "old/run", "old/more.csv.gz"}), HasSubstr("\"samples\":2"));

  EXPECT_THAT(Lockstep({"train", "old/job.toml", "-n", "1", "--fresh"}).err,
              AllOf(HasSubstr("skipped a row of totals"), HasSubstr("2 numeric"),
                    HasSubstr("ignored \"Unnamed: 0\""), Not(HasSubstr("an earlier release"))));
  EXPECT_THAT(Lockstep({"train", "old/job.toml", "-n", "1", "--set=train.epochs=3"}).err,
              AllOf(HasSubstr("resuming from step 12"), Not(HasSubstr("an earlier release"))));
}

}  // namespace
}  // namespace lockstep
