// `predict --keep` and `--top`.

#include "absl/strings/str_split.h"
#include "tests/support/command.h"

namespace lockstep {
namespace {

using testing::ElementsAre;
using testing::StartsWith;

// Its sizes.csv has an id that the model ignores, and a label that says whether the size is small,
// middling or large.
class PredictTest : public CommandTest {
 protected:
  PredictTest() {
    std::string rows = "id,town,size,label\n";
    for (int size = 0; size < 60; ++size)
      absl::StrAppend(&rows, "r", size, ",town", size % 3, ",", size, ",c", size / 20, "\n");
    folder_.Write("sizes.csv", rows);
    folder_.Write("job.toml",
                  absl::StrCat("data = {train = 'sizes.csv', ignore = ['id'], numeric = ['size']}\n"
                               "model.kind = 'mlp'\n"
                               "optimizer.learning_rate = 0.03\ntrain = {output = 'run', "
                               "batch_size = 10, epochs = 10, device = '",
                               NameOf(TestDevice()), "'}\n"));
  }

  static Words LinesOf(const std::string& text) {
    return absl::StrSplit(text, '\n', absl::SkipEmpty());
  }

  Words Predict(const std::string& contents, const Words& options = {},
                const std::string& model = "run", const std::string& file = "new.csv") const {
    folder_.Write(file, contents);
    return LinesOf(Succeed(Words{"predict", model, file} + options));
  }

  // Each of `lines` with the text at the same place of `kept` in front of it.
  static Words Behind(const Words& kept, Words lines) {
    EXPECT_EQ(kept.size(), lines.size());
    for (size_t i = 0; i < lines.size(); ++i) lines[i] = kept.at(i) + "," + lines[i];
    return lines;
  }
};

TEST_F(PredictTest, KeepsCellsAsWrittenWhetherOrNotTheModelReadsThem) {
  Succeed(TrainWith(1));
  const std::string rows =
      "size;Note;town;id;label\n"
      "05.50;\"a, \"\"b\"\"\";town1;007;c0\n"
      "55; x ;town2;12345678901234567890;\n"
      "NA;;town0\n";
  EXPECT_EQ(Predict(rows, {"--keep", "id,size", "--keep", "Note,label"}),
            Behind({"id,size,Note,label", "007,05.50,\"a, \"\"b\"\"\",c0",
                    "12345678901234567890,55,\" x \",", ",NA,,"},
                   Predict(rows)));
}

TEST_F(PredictTest, KeptCellsLineUpWithSkippedEmptyAndTotalRows) {
  Succeed(TrainWith(1));
  const std::string rows =
      "Sizes\nid,town,size\n"
      "bad,town1,big\na,town1,5\n# note\n,,\nshort\nid,town,size\nb,town2,50\n\nTotal,,55\n";
  const Words skip = {"--set", "data.skip_bad_rows=true"};
  const Words plain = Predict(rows, skip);
  ASSERT_THAT(plain, ElementsAre("prediction,probability", ",", StartsWith("c0,"), StartsWith("c"),
                                 ",", StartsWith("c2,"), ","));
  EXPECT_EQ(Predict(rows, skip + Words{"--keep", "id"}),
            Behind({"id", "bad", "a", "", "short", "b", "Total"}, plain));
  EXPECT_THAT(Predict(rows, skip + Words{"--keep", "id", "--top", "2"}),
              ElementsAre("id,prediction,probability,prediction_2,probability_2", "bad,,,,",
                          StartsWith("a,c0,"), StartsWith(",c"), "short,,,,", StartsWith("b,c2,"),
                          "Total,,,,"));
}

TEST_F(PredictTest, KeepsColumnsOverSeveralChunksOnAnyRanksAndFromAPipe) {
  Succeed(TrainWith(1));
  std::string rows = "id,town,size\n";
  Words ids = {"id"};
  for (int row = 0; row < 40'000; ++row) {
    ids.push_back(absl::StrCat("r", row));
    absl::StrAppend(&rows, ids.back(), ",town1,", row % 999 == 0 ? "big" : absl::StrCat(row % 60),
                    "\n");
  }
  const Words options = {"--set", "data.skip_bad_rows=true", "--top", "2"};
  // The last digit may depend on a rank's threads, and so on the number of ranks.
  EXPECT_TRUE(Predict(rows, options + Words{"--keep", "id", "-n", "3"}) ==
              Behind(ids, Predict(rows, options + Words{"-n", "3"})));
  const Words expected = Behind(ids, Predict(rows, options + Words{"-n", "1"}));
  const Finished piped = Wait(Start(
      Words{"sh", "-c", "cat new.csv | \"$@\"", "sh", Binary(), "predict", "run", "/dev/stdin"} +
      options + Words{"--keep", "id", "-n", "1"}));
  EXPECT_TRUE(LinesOf(piped.out) == expected) << piped.err;
}

TEST_F(PredictTest, RanksThatShareTheParsingGiveTheLinesAndMessagesOfOne) {
  Succeed(TrainWith(1));
  // Most places at which the file is cut lie inside quotes in its second half.
  std::string rows = "id,town,size,label\n";
  for (int row = 0; row < 40'000; ++row) {
    const std::string filler = row < 20'000 ? std::string(250, 'x') : std::string(250, '\n');
    absl::StrAppend(&rows, "\"", row, filler, "\",town", row % 3, ",",
                    row % 9999 == 9998 ? "big" : absl::StrCat(row % 60), ",c", row % 60 / 20, "\n");
  }
  folder_.Write("new.csv", rows);
  const std::string skip = "--set=data.skip_bad_rows=true";
  for (const Words& command : {Words{"predict", "run", "new.csv", skip, "--keep", "size,id"},
                               {"eval", "run", "new.csv", skip},
                               {"eval", "run", "new.csv"}}) {
    const Finished one = Lockstep(command + Words{"-n", "1"}, {"OMP_NUM_THREADS=1"});
    const Finished three = Lockstep(command + Words{"-n", "3"}, {"OMP_NUM_THREADS=1"});
    EXPECT_EQ(three.status, one.status) << three.err;
    EXPECT_TRUE(three.out == one.out);
    EXPECT_THAT(three.err, testing::HasSubstr("new.csv:10000: \"big\""));
  }
}

TEST_F(PredictTest, KeepsColumnsOfAFileWithNoHeaderAndNoLabel) {
  Succeed(TrainWith(1));
  const std::string rows = "a,town1,5\nb,town2,50\n";
  const Words headless = {"--set", "data.header=false"};
  EXPECT_EQ(Predict(rows, headless + Words{"--keep", "id"}),
            Behind({"id", "a", "b"}, Predict(rows, headless)));
  ExpectRefusal(Lockstep(Words{"predict", "run", "new.csv", "--keep", "label"} + headless),
                "no column is named \"label\", as --keep asks");
}

TEST_F(PredictTest, WhatASpreadsheetWouldRunStaysText) {
  folder_.Write("sizes.csv", "id,size,label\na,1,=low()\nb,2,=low()\nc,8,-1\nd,9,-1\n");
  Succeed(TrainWith(1, {"train.epochs=60"}));
  EXPECT_THAT(Predict("size,@id\n1,=1+1\n9,-5\n9,+1.5e3\n9,-2+3\n9,\"-5,3\"\n9, =A1\n9,-1e60\n",
                      {"--keep", "@id"}),
              ElementsAre("'@id,prediction,probability", StartsWith("'=1+1,'=low(),"),
                          StartsWith("-5,-1,"), StartsWith("+1.5e3,-1,"), StartsWith("'-2+3,"),
                          StartsWith("\"-5,3\","), StartsWith("' =A1,"), StartsWith("-1e60,")));
}

TEST_F(PredictTest, AnUnknownColumnIsRefusedWithTheFilesColumns) {
  Succeed(TrainWith(1));
  const Finished finished = Lockstep({"predict", "run", "sizes.csv", "--keep", "id,name"});
  ExpectRefusal(finished,
                "no column is named \"name\", as --keep asks; the columns are \"id\", \"town\", "
                "\"size\", \"label\"");
  EXPECT_EQ(finished.out, "");
  ExpectRefusal(Lockstep({"predict", std::filesystem::absolute("tests/fixtures/model_v1"),
                          "valid.svm", "--keep", "id"}),
                "--keep needs a model that reads a table");
}

TEST_F(PredictTest, ATextModelKeepsColumnsOfCsvAndOfJsonLines) {
  const std::string model = std::filesystem::absolute("tests/fixtures/lstm_classifier_v1");
  const Words plain = Predict("sentence\nsnow\nthe bus\nbread\n", {}, model);
  EXPECT_EQ(Predict("id,sentence\n1,snow\n,the bus\n3,bread\n", {"--keep", "id,sentence"}, model),
            Behind({"id,sentence", "1,snow", ",the bus", "3,bread"}, plain));
  EXPECT_EQ(Predict("{\"sentence\": \"snow\"}\n{\"sentence\": \"the bus\", \"id\": [1]}\n"
                    "{\"id\": 9007199254740993, \"sentence\": \"bread\"}\n",
                    {"--keep", "id"}, model, "new.jsonl"),
            Behind({"id", "", "[1]", "9007199254740993"}, plain));
  ExpectRefusal(Lockstep({"predict", model, "new.jsonl", "--keep", "key"}),
                "as --keep asks; the columns are \"id\", \"sentence\"");
}

TEST_F(PredictTest, TopListsTheClassesFromTheLikeliestDown) {
  Succeed(TrainWith(1));
  const std::string rows = "town,size\ntown1,2\ntown2,58\n";
  const Words plain = Predict(rows);
  EXPECT_EQ(Predict(rows, {"--top", "1"}), plain);
  const Words all = Predict(rows, {"--top", "3"});
  EXPECT_EQ(Predict(rows, {"--top", "9"}), all);
  EXPECT_EQ(all[0], "prediction,probability,prediction_2,probability_2,prediction_3,probability_3");
  for (const size_t row : {1, 2}) {
    EXPECT_THAT(all[row], StartsWith(plain[row] + ",c1,"));
    const Words cells = absl::StrSplit(all[row], ',');
    ASSERT_EQ(cells.size(), 6);
    EXPECT_EQ(cells[4], row == 1 ? "c2" : "c0");
    EXPECT_GT(std::stod(cells[3]), std::stod(cells[5]));
    EXPECT_NEAR(std::stod(cells[1]) + std::stod(cells[3]) + std::stod(cells[5]), 1, 1e-5);
  }
  ExpectRefusal(Lockstep({"predict", "run", "new.csv", "--top", "0"}), "--top");
}

TEST_F(PredictTest, TopGivesEachOfTwoLabelsItsOwnProbability) {
  folder_.Write("sizes.csv", "id,town,label\na,x,0\nb,y,1\nc,x,0\nd,y,1\n");
  Succeed(TrainWith(1, {"model.kind=fm", "data.numeric=[]"}));
  const Words plain = Predict("town\nx\ny\n");
  const Words top = Predict("town\nx\ny\n", {"--top", "2"});
  ASSERT_THAT(plain, ElementsAre(testing::_, StartsWith("0,"), StartsWith("1,")));
  EXPECT_THAT(top[1],
              testing::AllOf(StartsWith("0,"), testing::EndsWith(",1" + plain[1].substr(1))));
  EXPECT_THAT(top[2], StartsWith(plain[2] + ",0,"));
  EXPECT_NEAR(std::stod(top[1].substr(2)) + std::stod(plain[1].substr(2)), 1, 1e-5);

  Succeed(TrainWith(1, {"model.kind=fm", "data.numeric=[]", "model.task=regression"}));
  ExpectRefusal(Lockstep({"predict", "run", "new.csv", "--top", "2"}), "--top needs a classifier");
}

}  // namespace
}  // namespace lockstep
