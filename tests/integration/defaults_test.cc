// Tables that once gave a bad model by default. Each test trains the job that `inspect` proposes.

#include <random>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "tests/support/command.h"

namespace lockstep {
namespace {

using testing::HasSubstr;

class DefaultsTest : public CommandTest {
 protected:
  void WriteTable(const std::string& name, std::string csv, int rows,
                  const std::function<std::string(int)>& row_of) const {
    for (int row = 0; row < rows; ++row) absl::StrAppend(&csv, "\n", row_of(row));
    folder_.Write(name, csv + "\n");
  }

  // Returns train's standard error.
  std::string InspectAndTrain(const Words& assignments = {}) {
    Words inspect = {"inspect", "table.csv", "--set=train.output=run",
                     absl::StrCat("--set=train.device=", NameOf(TestDevice()))};
    for (const std::string& assignment : assignments) inspect.push_back("--set=" + assignment);
    job_ = Succeed(inspect);
    folder_.Write("job.toml", job_);
    const Finished finished = Lockstep(TrainWith(1));
    EXPECT_EQ(finished.status, 0) << finished.err;
    return finished.err;
  }

  double Score(const std::string& metric, const std::string& file) const {
    return nlohmann::json::parse(Succeed({"eval", "run", file}))[metric];
  }

  // Trains on one draw of the rows, and scores the model on another.
  double HeldOut(const std::string& metric, const std::string& header, int rows,
                 const std::function<std::string(int)>& row_of, const Words& assignments = {}) {
    WriteTable("table.csv", header, rows, row_of);
    WriteTable("test.csv", header, rows, row_of);
    log_ = InspectAndTrain(assignments);
    return Score(metric, "test.csv");
  }

  int Draw(int limit) { return static_cast<int>(random_() % limit); }
  double Noise() { return std::normal_distribution<>()(random_); }
  // A label that no curve through the numbers can follow.
  static int LikesOf(int user) { return static_cast<int>(std::mt19937(user)() % 2); }

  std::mt19937 random_{3};
  std::string job_;
  std::string log_;
};

TEST_F(DefaultsTest, ARegressionReachesItsNoiseAtAnyScaleAndOffset) {
  for (const auto& [offset, scale] : {std::pair(0.0, 1e4), {1e12, 1.0}, {0.0, 1e-9}}) {
    for (const char* kind : {"model.kind=fm", "model.kind=mlp"}) {
      const auto row = [&](int /*row*/) {
        const int area = 20 + Draw(200);
        return absl::StrFormat("%d,%.17g", area, offset + scale * (0.3 * area + Noise()));
      };
      EXPECT_NEAR(HeldOut("rmse", "area,target", 3000, row, {kind}) / scale, 1, 0.1)
          << kind << scale;
    }
  }
}

TEST_F(DefaultsTest, LabelsOfNoiseGiveASmallRunThatSaysItLearntNothing) {
  const auto row = [&](int /*row*/) {
    std::string cells;
    for (int i = 0; i < 12; ++i) absl::StrAppend(&cells, "k", Draw(500), ",");
    return absl::StrCat(cells, Draw(4) == 0 ? 1 : 0);
  };
  // A constant has a log loss of 0.562.
  EXPECT_LT(HeldOut("loss", "a,b,c,d,e,f,g,h,i,j,k,l,label", 3000, row), 0.585);
  EXPECT_THAT(log_, HasSubstr("no better than"));
  EXPECT_NEAR(nlohmann::json::parse(folder_.Read("run/model/model.json"))["features"], 6000, 50);
}

TEST_F(DefaultsTest, ASortedFileKeepsItsColumn) {
  const auto row = [&](int i) {
    return absl::StrCat(2000 + i / 4500, ",", Noise(), ",", i >= 9000);
  };
  EXPECT_GT(HeldOut("auc", "year,x,label", 18'000, row), 0.999);
}

TEST_F(DefaultsTest, WholeNumbersMayBeIdsWhateverTheirNameAndSize) {
  for (const int64_t first : {int64_t{500}, int64_t{1} << 60}) {
    const auto row = [&](int /*row*/) {
      const int user = Draw(200);
      return absl::StrCat(first + user, ",", Noise(), ",", LikesOf(user));
    };
    EXPECT_GT(HeldOut("auc", "member,x,label", 4000, row), 0.999) << first;
  }
}

TEST_F(DefaultsTest, IdsThatAllRoundToOneNumberStayApart) {
  const auto row = [&](int /*row*/) {
    const int user = Draw(20);
    return absl::StrCat(1'000'000'000'000'000'000 + user, ",", Noise(), ",", LikesOf(user));
  };
  EXPECT_GT(HeldOut("auc", "member,x,label", 2000, row), 0.999);
}

TEST_F(DefaultsTest, AYearOfTwoDigitsIsInTheTrainingDatasCenturyAndAFarDateIsNamed) {
  const auto table = [&](const char* name, const char* century) {
    WriteTable(name, "day,label", 240, [&](int i) {
      return absl::StrCat(1 + i % 28, "-Mar-", century, 49 + i / 20, ",", i >= 120);
    });
  };
  table("table.csv", "19");
  table("short.csv", "");
  table("far.csv", "20");
  InspectAndTrain();
  EXPECT_EQ(Score("loss", "short.csv"), Score("loss", "table.csv"));
  EXPECT_THAT(Lockstep({"eval", "run", "far.csv"}).err, HasSubstr("column \"day\" did not occur"));
}

TEST_F(DefaultsTest, AnIdThatRepeatsOnlyLateIsUsed) {
  const auto row = [&](int i) {
    return absl::StrCat("m", i % 4500, ",", Noise(), ",", LikesOf(i % 4500));
  };
  EXPECT_GT(HeldOut("auc", "id,x,label", 22'500, row), 0.95);
}

TEST_F(DefaultsTest, ARowNumberDoesNotLeakTheSortOrder) {
  const auto row = [&](int i) { return absl::StrCat(i + 1, ",", Noise(), ",", i >= 800); };
  EXPECT_NEAR(HeldOut("auc", "n,x,label", 1600, row), 0.5, 0.06);
  EXPECT_THAT(log_, HasSubstr("ignored the column \"n\", since it numbers the rows"));
}

TEST_F(DefaultsTest, AnMlpTellsSecondsApart) {
  const auto row = [&](int /*row*/) {
    const int second = Draw(50);
    return absl::StrCat(1'800'000'000 + second, ",", Noise(), ",", second >= 20);
  };
  EXPECT_GT(HeldOut("accuracy", "time,x,label", 4000, row, {"model.kind=mlp"}), 0.995);
}

TEST_F(DefaultsTest, AnOddCellIsNamedAndCostsNothing) {
  const auto row = [&](int i) {
    const int amount = Draw(90'000);
    return absl::StrCat(i == 5      ? "03"
                        : i == 4700 ? "nnoe"
                                    : absl::StrCat(amount),
                        ",", amount > 30'000);
  };
  EXPECT_GT(HeldOut("auc", "amount,label", 5000, row), 0.995);
  EXPECT_THAT(log_, HasSubstr("table.csv:4702: \"nnoe\" in column \"amount\" is not a number"));
}

TEST_F(DefaultsTest, EachItemOfAListIsAFeature) {
  const auto row = [&](int /*row*/) {
    const std::vector<int> tags = {Draw(15), Draw(15), Draw(15), Draw(15)};
    return absl::StrCat("t", absl::StrJoin(tags, "|t"), ",", std::ranges::count(tags, 7) > 0);
  };
  EXPECT_GT(HeldOut("auc", "tags,label", 1500, row), 0.999);
}

TEST_F(DefaultsTest, RespelledDatesAndCategoriesGiveTheSameResult) {
  const auto write = [&](const std::string& name, const char* spelling, const Words& shops) {
    random_.seed(5);
    WriteTable(name, "day,shop,label", 3000, [&](int /*row*/) {
      const time_t time = 1'400'000'000 + 86'400L * Draw(2000);
      std::tm day{};
      std::string text(40, '\0');
      text.resize(std::strftime(text.data(), text.size(), spelling, gmtime_r(&time, &day)));
      const int shop = Draw(2);
      return absl::StrCat(text, ",", shops[shop], ",", day.tm_wday == 2 || shop == 1);
    });
    return name;
  };
  write("table.csv", "%Y-%m-%d", {"Bern", "Graz"});
  InspectAndTrain();
  EXPECT_GT(Score("auc", "table.csv"), 0.999);
  for (const char* spelling : {"%d %b %Y", "%m/%d/%y", "%d.%m.%Y"})
    EXPECT_EQ(Score("loss", write("other.csv", spelling, {"BERN", "graz"})),
              Score("loss", "table.csv"));
  EXPECT_THAT(Lockstep({"predict", "run", write("other.csv", "%F", {"Linz", "Chur"})}).err,
              HasSubstr("values in column \"shop\" did not occur in training"));
}

TEST_F(DefaultsTest, WholeNumbersAreClassesOnlyIfTheyLookLikeThem) {
  const auto proposes_regression = [&](const char* name, const std::function<int(int)>& label) {
    WriteTable("table.csv", absl::StrCat("x,", name), 600,
               [&](int i) { return absl::StrCat(Noise(), ",", label(i)); });
    return absl::StrContains(Succeed({"inspect", "table.csv"}), "task = \"regression\"");
  };
  EXPECT_TRUE(proposes_regression("target", [](int i) { return i % 80 * 5; }));
  EXPECT_TRUE(proposes_regression("target", [](int i) { return i % 80; }));
  EXPECT_TRUE(proposes_regression("rating", [](int i) { return 1 + i % 5; }));
  EXPECT_FALSE(proposes_regression("label", [](int i) { return i % 40; }));
  EXPECT_FALSE(proposes_regression("target", [](int i) { return i / 60; }));
}

TEST_F(DefaultsTest, TheLabelIsASoundGuessOrElseTheCandidatesAreListed) {
  const auto inspect = [&](const char* header) {
    WriteTable("table.csv", header, 200, [&](int /*row*/) {
      return absl::StrCat(Draw(30), ",", Draw(5), ",a", Draw(9), "|b", Draw(9));
    });
    return Lockstep({"inspect", "table.csv"});
  };
  EXPECT_THAT(inspect("user,rating,genres").out, HasSubstr("label_column = \"rating\""));
  ExpectRefusal(inspect("p,q,genres"),
                R"(choose one of "q", "p" with --set data.label_column=NAME)");
}

TEST_F(DefaultsTest, InspectTakesEveryKeyAndRefusesAnUnknownOne) {
  WriteTable("table.csv", "x,label", 100, [&](int i) { return absl::StrCat(Noise(), ",", i % 2); });
  InspectAndTrain({"data.valid=table.csv", "model.kind=fm", "model.factors=3", "optimizer.kind=sgd",
                   "train.epochs=2"});
  for (const char* line : {"valid = \"table.csv\"", "factors = 3", "kind = \"sgd\"", "epochs = 2"})
    EXPECT_THAT(job_, HasSubstr(line));
  ExpectRefusal(Lockstep({"inspect", "table.csv", "--set=train.epoch=2"}),
                "did you mean train.epochs?");
}

TEST_F(DefaultsTest, ASplitByTimeHoldsOutTheLatestRowsAndLearnsNothingOfThem) {
  WriteTable("table.csv", "when,shop,label", 1000, [&](int i) {
    const int minute = i * 7 % 1000;
    return absl::StrFormat("2024-01-01 %02d:%02d,%s,%d", minute / 60, minute % 60,
                           minute < 800 ? "old" : "new", minute >= 800 || i % 2 == 0);
  });
  InspectAndTrain({"data.valid_by=when", "data.valid_fraction=0.2", "train.epochs=1"});
  const nlohmann::json valid = Records("epoch").back()["valid"];
  EXPECT_EQ(valid["samples"], 200);
  // The held-out rows all have one label.
  EXPECT_TRUE(valid["auc"].is_null());
  EXPECT_EQ(nlohmann::json::parse(folder_.Read("run/model/model.json"))["schema"][1]["values"],
            nlohmann::json({"old"}));
}

TEST_F(DefaultsTest, AWeightCountsAsThatManyRows) {
  const auto row = [&](int i) { return absl::StrCat("a,", i % 2 == 0 ? "1,0" : "9,1"); };
  // The entropy of nine to one, where without weights it would be 0.693.
  EXPECT_NEAR(HeldOut("loss", "x,w,label", 2000, row, {"data.weight_column=w"}), 0.325, 0.01);
  folder_.Write("table.csv", "x,w,label\na,1,0\na,-1,1\n");
  ExpectRefusal(Lockstep(TrainWith(1)), "table.csv:3: the row's weight is -1");
}

TEST_F(DefaultsTest, ADailyUpdateLearnsNewIdsAndKeepsTheOld) {
  const auto rows_from = [&](int first) {
    return [this, first](int /*row*/) {
      const int user = first + Draw(100);
      return absl::StrCat(user, ",", LikesOf(user));
    };
  };
  HeldOut("auc", "user,label", 3000, rows_from(0));
  std::filesystem::rename(folder_.path() / "run", folder_.path() / "yesterday");
  WriteTable("table.csv", "user,label", 3000, rows_from(100));
  Succeed(TrainWith(2, {"train.init_from=yesterday"}));
  EXPECT_GT(Score("auc", "table.csv"), 0.99);
  EXPECT_GT(Score("auc", "test.csv"), 0.99);
}

}  // namespace
}  // namespace lockstep
