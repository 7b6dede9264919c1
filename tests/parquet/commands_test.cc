// Parquet files and folders of files, through the commands.

#include <algorithm>

#include "absl/strings/str_replace.h"
#include "runtime/ingest/file_lists.h"
#include "tests/parquet/golden_files.h"
#include "tests/support/command.h"

namespace lockstep {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

class ParquetCommandTest : public CommandTest {
 protected:
  ParquetCommandTest() {
    for (const char* name :
         {"sales.csv", "sales.parquet", "texts.csv", "texts.parquet", "nested.parquet"})
      folder_.Write(name, GoldenBytes(name));
    folder_.Write("job.toml",
                  absl::StrCat("optimizer.learning_rate = 0.05\ntrain = {output = 'run', "
                               "batch_size = 20, epochs = 3, device = '",
                               NameOf(TestDevice()), "'}\n"));
  }

  Tensor WeightsFrom(const std::string& data, const Words& assignments = {}, int ranks = 1) const {
    Succeed(TrainWith(ranks, assignments + Words{"data.train=" + data}));
    return Weights();
  }

  // Saves the job that `inspect` proposes, trains it, and returns it.
  std::string TrainProposal(const Words& arguments) const {
    std::string job = Succeed(Words{"inspect"} + arguments);
    folder_.Write("job.toml", job);
    Succeed(TrainWith(1, {"train.output=run", "train.max_steps=3",
                          absl::StrCat("train.device=", NameOf(TestDevice()))}));
    return job;
  }
};

TEST_F(ParquetCommandTest, AFileAndItsCsvTrainTheSameModelAndScoreAlike) {
  for (const Words& model : {Words{"model.kind=fm"}, Words{"model.kind=mlp", "model.hidden=[8]"}}) {
    const Tensor from_csv = WeightsFrom("sales.csv", model);
    const std::string predictions = Succeed({"predict", "run", "sales.csv"});
    EXPECT_EQ(Succeed({"predict", "run", "sales.parquet"}), predictions);
    EXPECT_TRUE(SameBits(WeightsFrom("sales.parquet", model), from_csv));
    EXPECT_EQ(Succeed({"predict", "run", "sales.csv"}), predictions);
    EXPECT_EQ(Succeed({"eval", "run", "sales.parquet"}), Succeed({"eval", "run", "sales.csv"}));
  }
}

TEST_F(ParquetCommandTest, RanksShareAFolderAndPassOverWhatIsNotData) {
  for (const char* name : {"parts/b/0.parquet", "parts/a.parquet"})
    WriteBelow(folder_, name, GoldenBytes("sales.parquet"));
  for (const char* name : {"parts/_SUCCESS", "parts/.a.parquet.crc", "parts/_temporary/0.parquet"})
    WriteBelow(folder_, name, "not data");
  const Tensor from_csv = WeightsFrom("['sales.csv', 'sales.csv']", {}, /*ranks=*/2);
  EXPECT_TRUE(SameBits(WeightsFrom("parts", {"data.valid=parts/b"}, /*ranks=*/2), from_csv));
  const std::string predictions = Succeed({"predict", "run", "parts"});
  EXPECT_EQ(std::ranges::count(predictions, '\n'), 401);
  EXPECT_EQ(Succeed({"predict", "run", "parts/*"}), predictions);
  EXPECT_EQ(Succeed({"eval", "run", "sales.*"}), Succeed({"eval", "run", "parts"}));
}

TEST_F(ParquetCommandTest, AFolderIsListedInOrderOrRefused) {
  for (const char* name : {"d/b", "d/a/z", "d/_k=1/x", "d/_x", "d/.x", "none/_SUCCESS"})
    WriteBelow(folder_, name, "");
  const std::filesystem::path d = folder_.path() / "d";
  EXPECT_EQ(ListDataFiles("d", folder_.path()), Files({d / "_k=1/x", d / "a/z", d / "b"}));
  ExpectRefusal(Lockstep({"inspect", "none"}), "none: there are no data files in this folder");
  WriteBelow(folder_, "d/_delta_log/0.json", "");
  ExpectRefusal(Lockstep(TrainWith(1, {"data.train=d"})), "may hold deleted rows");
}

TEST_F(ParquetCommandTest, PartitionFoldersGiveAColumnOrANote) {
  for (const std::string shop : {"north", "south"}) {
    WriteBelow(folder_, "try=1/shop=" + shop + "/0.parquet", GoldenBytes("sales.parquet"));
    WriteBelow(folder_, "csv/shop=" + shop + "/0.csv", GoldenBytes("sales.csv"));
  }
  EXPECT_THAT(TrainProposal({"try=1"}),
              AllOf(HasSubstr("Parquet, in 2 files"), HasSubstr("rows: 400"), HasSubstr("\"shop\""),
                    Not(HasSubstr("\"try\""))));
  EXPECT_NE(Succeed({"predict", "run", "try=1/shop=north"}),
            Succeed({"predict", "run", "try=1/shop=south/0.parquet"}));
  ExpectRefusal(Lockstep({"predict", "run", "sales.parquet"}), "no column is named \"shop\"");
  EXPECT_THAT(Lockstep({"inspect", "csv"}).err, HasSubstr("folders' names give \"shop\""));
}

TEST_F(ParquetCommandTest, AnUnsupportedColumnIsRefusedUntilItIsIgnored) {
  ExpectRefusal(
      Lockstep(TrainWith(1, {"data.train=nested.parquet", "data.ignore=['point*', 'grid']"})),
      "nested.parquet: the column \"tags\" holds maps");
  EXPECT_THAT(TrainProposal({"nested.parquet"}),
              HasSubstr(R"(ignore = ["point", "tags", "grid", "points"])"));
}

TEST_F(ParquetCommandTest, TextModelsReadAColumn) {
  const Words small = {"model.kind=lstm_classifier", "model.embedding=4", "model.hidden=4"};
  const Tensor from_csv = WeightsFrom("texts.csv", small);
  EXPECT_TRUE(
      SameBits(WeightsFrom("texts.parquet", small + Words{"data.format=parquet"}), from_csv));
  EXPECT_EQ(Succeed({"predict", "run", "texts.csv"}), Succeed({"predict", "run", "texts.parquet"}));
  EXPECT_THAT(TrainProposal({"texts.parquet"}), HasSubstr("lstm_classifier"));
}

TEST_F(ParquetCommandTest, ALanguageModelTakesEachCellForALine) {
  std::string lines;
  for (int n = 0; n < 100; ++n) absl::StrAppend(&lines, "word-0", n / 10, n % 10, "\n");
  folder_.Write("rows.txt", lines);
  folder_.Write("rows.parquet", GoldenBytes("rows.parquet"));
  const Words small = {"model.kind=lstm_lm", "model.embedding=4", "model.hidden=4",
                       "model.window=8"};
  const Tensor from_text = WeightsFrom("rows.txt", small);
  EXPECT_TRUE(
      SameBits(WeightsFrom("rows.parquet", small + Words{"data.text_column=word"}), from_text));
  EXPECT_EQ(Succeed({"eval", "run", "rows.parquet"}), Succeed({"eval", "run", "rows.txt"}));
}

TEST_F(ParquetCommandTest, ABadRowIsNamedByItsNumberAndDamageIsNeverSkipped) {
  const auto train = [&](const char* file, const char* word, const char* skips) {
    folder_.Write("t.parquet", absl::StrReplaceAll(GoldenBytes(file), {{"word-042", word}}));
    return Lockstep(
        TrainWith(1, {"data.train=t.parquet", "data.label_column=n", "model.task=regression",
                      absl::StrCat("data.skip_bad_rows=", skips)}));
  };
  constexpr const char* kCause = "t.parquet:43: the text in column \"word\" is not UTF-8";
  ExpectRefusal(train("unchecked.parquet", "w\xF6rd-042", "false"), kCause);
  const Finished skipped = train("unchecked.parquet", "w\xF6rd-042", "true");
  EXPECT_EQ(skipped.status, 0);
  EXPECT_THAT(skipped.err, HasSubstr(kCause));
  EXPECT_THAT(
      Succeed({"predict", "run", "t.parquet", "--keep", "n", "--set", "data.skip_bad_rows=true"}),
      HasSubstr("\n42,,\n"));
  ExpectRefusal(train("rows.parquet", "ward-042", "true"), "damaged, in column \"word\"");
}

TEST_F(ParquetCommandTest, TheFormatKeyServesAFileThatShowsNoFormat) {
  folder_.Write("sales", GoldenBytes("sales.csv"));
  ExpectRefusal(Lockstep(TrainWith(1, {"data.train=sales", "data.format=parquet"})), "not Parquet");
  Succeed(
      TrainWith(1, {"data.train=sales.parquet", "data.valid=sales.csv", "data.format=parquet"}));
}

TEST_F(ParquetCommandTest, OnlyAJobThatReadsParquetLoadsArrow) {
  EXPECT_THAT(Lockstep({"inspect", "sales.csv"}, {"LD_DEBUG=files"}).err,
              AllOf(Not(HasSubstr("libarrow")), Not(HasSubstr("file=liblockstep_parquet"))));
  EXPECT_THAT(Lockstep({"inspect", "sales.parquet"}, {"LD_DEBUG=files"}).err,
              HasSubstr("libarrow"));
}

TEST_F(ParquetCommandTest, ACopyWithNoReaderSaysSo) {
  const std::filesystem::path copy = folder_.path() / "lockstep";
  std::filesystem::copy_file(Binary(), copy);
  ExpectRefusal(Wait(Start({copy, "inspect", "sales.parquet"})), "cannot load its Parquet reader");
}

}  // namespace
}  // namespace lockstep
