#include <random>

#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "nlohmann/json.hpp"
#include "runtime/job/model_store.h"
#include "runtime/job/table_reader.h"
#include "tests/runtime/ingest/table_fixture.h"

namespace lockstep {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class SchemaTest : public TableFixture {
 protected:
  // A table with the column "a" and a label.
  static std::string OneColumn(int rows, const std::function<std::string(int)>& cell) {
    std::string csv = "a\tb\tlabel\n";
    for (int row = 0; row < rows; ++row) absl::StrAppend(&csv, cell(row), "\tb\t", row % 2, "\n");
    return csv;
  }

  std::string ViewsOf(int rows, const std::function<std::string(int)>& cell) {
    const std::string summary = Fit({OneColumn(rows, cell)});
    return absl::StrContains(summary, ": ") ? summary : schema().columns[0].Views();
  }

  // The ids and values for one cell of "a".
  std::string FeaturesOf(const std::string& cell) {
    return Read({absl::StrCat("a\tb\n", cell, "\tb\n")}, LabelKind::kIgnored);
  }

  std::string Saved() const {
    nlohmann::ordered_json saved = {{"format_version", 2}};
    table_->Describe(saved);
    return saved.dump();
  }
};

TEST_F(SchemaTest, KindsFollowAllOfTheCells) {
  const auto number = [](int64_t x) { return absl::StrCat(x); };
  EXPECT_EQ(ViewsOf(900, [&](int64_t row) { return number(row * row); }), "numeric");
  EXPECT_EQ(ViewsOf(900, [&](int row) { return number(row % 90); }), "numeric, categorical");
  EXPECT_EQ(ViewsOf(900, [&](int row) { return number(row % 3); }), "numeric");
  EXPECT_EQ(ViewsOf(900, [&](int row) { return number(row * 7 % 900); }), "ignored");
  EXPECT_EQ(ViewsOf(900, [&](int row) { return "u" + number(row); }), "ignored");
  EXPECT_EQ(ViewsOf(900, [&](int /*row*/) { return ""; }), "ignored");
  EXPECT_EQ(ViewsOf(9000, [&](int row) { return "u" + number(row % 5000); }), "categorical");
  EXPECT_EQ(ViewsOf(9000, [&](int row) { return row < 5000 ? "" : number(row) + ".5"; }),
            "numeric");
  EXPECT_EQ(ViewsOf(900, [&](int row) { return number(row % 9) + "|x"; }), "list");
  EXPECT_EQ(ViewsOf(900, [&](int row) { return number(1100 + row) + "-01-02"; }), "date");
  EXPECT_EQ(ViewsOf(900, [&](int row) { return number(1'700'000'000 + 999 * row); }), "date");
}

TEST_F(SchemaTest, OneOddCellRetypesNothingAndIsNamed) {
  for (const std::string odd : {"07", "unknwn", "1|2", "2024-01-01", "1e39"}) {
    const std::string csv =
        OneColumn(300, [&](int row) { return row == 200 ? odd : absl::StrCat(row * row); });
    EXPECT_EQ(Fit({csv}), "1 categorical, 1 numeric, label \"label\"") << odd;
    Read({csv});
    EXPECT_EQ(absl::StrContains(notes_, "t0:202: \"" + odd + "\" in column \"a\" is not a number"),
              odd != "07")
        << notes_;
  }
  EXPECT_EQ(FeaturesOf("unknwn"), FeaturesOf("NA"));
  choices_.numeric = {"a"};
  EXPECT_THAT(FitAndRead({"a,label\n1,0\n3o,1\n"}),
              HasSubstr("t0:3: \"3o\" in column \"a\" is not a finite number"));
}

TEST_F(SchemaTest, AWordThatRecursAmongNumbersHasItsOwnFeature) {
  EXPECT_EQ(
      ViewsOf(300, [](int row) { return row % 10 == 0 ? "10+" : absl::StrCat(row % 10, ".5"); }),
      "numeric");
  EXPECT_NE(FeaturesOf("10+"), FeaturesOf(""));
}

TEST_F(SchemaTest, TheOrderOfRowsChangesNothing) {
  std::mt19937 random(1);
  Names rows;
  for (int row = 0; row < 20'000; ++row) {
    rows.push_back(absl::StrFormat("%.5f,u%d,%d,2024-05-%02d,%d",
                                   std::lognormal_distribution<>()(random), random() % 3000,
                                   random() % 500, 1 + random() % 28, row % 2));
  }
  const auto saved = [&] {
    Fit({"x,user,n,day,label\n" + absl::StrJoin(rows, "\n")});
    return Saved();
  };
  const std::string shuffled = saved();
  std::ranges::sort(rows);
  EXPECT_EQ(saved(), shuffled);
}

TEST_F(SchemaTest, NumbersKeepTheirDigitsUntilTheyAreScaled) {
  choices_.numbers = NumberViews::kScaled;
  Fit({"a,label\n1000000000001,0\n1000000000003,1\n"});
  EXPECT_EQ(Read({"a,label\n1000000000001,0\n1000000000002.5,1\ninf,0\n"}), "0 0:-1|1 0:0.5|0 0");
}

TEST_F(SchemaTest, ANumberIsSharedBetweenTheKnotsAroundIt) {
  choices_.numbers = NumberViews::kBucketed;
  Fit({"a,label\n0,0\n10,1\n50,0\n"});
  EXPECT_EQ(Read({"a\n-5\n10\n20\n99\n"}, LabelKind::kIgnored), "? 0|? 1|? 1:0.75 2:0.25|? 2");
}

TEST_F(SchemaTest, AnOutlierDoesNotFlattenTheOtherNumbers) {
  ViewsOf(1000, [](int row) { return row == 7 ? "1e9" : absl::StrCat(row % 100, ".5"); });
  EXPECT_NEAR(schema().columns[0].quantity.value_or(Quantity()).deviation, 29, 2);
}

TEST_F(SchemaTest, LetterCaseCountsOnlyWhereTrainingTellsItApart) {
  ViewsOf(40, [](int row) { return Names{"Zürich", "US", "us", "Paris"}[row % 4]; });
  EXPECT_EQ(FeaturesOf("ZÜRICH"), FeaturesOf("Zürich"));
  EXPECT_EQ(FeaturesOf("paris"), FeaturesOf("Paris"));
  EXPECT_NE(FeaturesOf("US"), FeaturesOf("us"));
  EXPECT_EQ(notes_, "");
  FeaturesOf("Rome");
  EXPECT_THAT(notes_, HasSubstr("1 of the 1 values in column \"a\" did not occur in training"));
}

TEST_F(SchemaTest, OnlyAColumnWithTooManyValuesIsHashed) {
  // The columns share the limit, which in a table this wide is 64 values each.
  const auto wide = [](const std::string& first, const char* other) {
    return first + absl::StrJoin(Names(9000, other), "") + "\n";
  };
  std::string csv = "label,many,few";
  for (int i = 0; i < 9000; ++i) absl::StrAppend(&csv, ",c", i);
  csv += "\n";
  const std::string header = csv;
  for (int row = 0; row < 200; ++row)
    csv += wide(absl::StrCat(row % 2, ",Id", row % 100, ",v", row % 50), ",");
  Fit({csv});
  EXPECT_EQ(schema().columns[1].Views(), "categorical, hashed");
  EXPECT_NEAR(schema().columns[1].categories.hashed, 200, 60);
  EXPECT_EQ(schema().columns[2].categories.values.size(), 50);
  EXPECT_EQ(Read({header + wide("0,ID7,v1", ",")}), Read({header + wide("0,Id7,v1", ",")}));
}

TEST_F(SchemaTest, EverySpellingOfAListGivesItsItems) {
  ViewsOf(40, [](int row) { return Names{"War|Drama", "Film Noir", "7|War", ""}[row % 4]; });
  EXPECT_THAT(schema().columns[0].categories.values, ElementsAre("7", "Drama", "Film Noir", "War"));
  for (const char* cell : {"film noir; war", "War,Film Noir", "['War', 'Film Noir']",
                           "['War' 'Film Noir']", R"(["War","Film Noir"])", "{War,Film Noir}"})
    EXPECT_EQ(FeaturesOf(cell), FeaturesOf("War|Film Noir")) << cell;
  EXPECT_EQ(FeaturesOf("[]"), FeaturesOf(""));
  choices_.lists = {"a"};
  ViewsOf(4, [](int row) { return row % 2 == 0 ? "red car" : "car"; });
  EXPECT_THAT(schema().columns[0].categories.values, ElementsAre("car", "red"));
}

TEST_F(SchemaTest, AFilesOwnDatesSettleItsOrderOfDayAndMonth) {
  const auto dates = [&](const Names& cells) {
    const std::string rows =
        Read({OneColumn(static_cast<int>(cells.size()), [&](int row) { return cells[row]; })});
    return rows.substr(0, rows.find('|'));
  };
  ViewsOf(300,
          [](int row) { return absl::StrFormat("2024-%02d-%02d", 1 + row % 12, 1 + row % 28); });
  EXPECT_EQ(dates({"03/04/2024", "25/04/2024"}), dates({"2024-04-03"}));
  EXPECT_EQ(dates({"03/04/2024", "04/25/2024"}), dates({"20240304"}));
  EXPECT_THAT(dates({"03/04/2024"}),
              HasSubstr("t0:2: \"03/04/2024\" in column \"a\" may have its day or"));
  // Only the last rows show the order, and the model remembers it.
  ViewsOf(9000, [](int row) { return absl::StrFormat("%d/%d/2024", 1 + row % 12, 1 + row / 700); });
  EXPECT_EQ(dates({"03/04/2024"}), dates({"2024-03-04"}));
  options_.day_order = DayOrder::kDayFirst;
  EXPECT_EQ(dates({"03/04/2024"}), dates({"2024-04-03"}));
}

TEST_F(SchemaTest, MoreDataAddsCategoriesAndMovesNone) {
  ViewsOf(40, [](int row) { return row % 2 == 0 ? "m" : "z"; });
  const std::string old = FeaturesOf("z");
  const int64_t old_features = features_;
  DataFiles files = Write({OneColumn(40, [](int row) { return row % 2 == 0 ? "c" : "Z"; })});
  table_->Extend({LoneWorld().communicator(), files}, options_, choices_, false, 100);
  Settings saved = ReadDescription(folder_.Write("model.json", Saved()));
  features_ = schema().CountFeatures();
  table_ = std::make_unique<TableEncoding>(saved, features_);
  EXPECT_EQ(features_, old_features + 1);
  EXPECT_EQ(FeaturesOf("z"), old);
  EXPECT_THAT(FeaturesOf("c"), testing::EndsWith(absl::StrCat(" ", old_features)));
}

TEST_F(SchemaTest, ATableReaderGivesNamedFeatures) {
  const auto train =
      folder_.Write("train.csv", "city,age,tags,w,y\nRome,20,a|b|a,2,no\nOslo,40,c|b,1,yes\n");
  const TableReader reader({train}, {.label_column = "y", .weight_column = "w"});
  EXPECT_THAT(reader.classes(), ElementsAre("no", "yes"));
  EXPECT_EQ(reader.feature("city").ids, 3);
  EXPECT_THAT(ErrorOf([&] { reader.feature("town"); }),
              HasSubstr(R"(there are "city", "age", "tags")"));
  const FeatureDataset data = reader.Read({train});
  EXPECT_THAT(Values(data.features()["city"]), ElementsAre(2, 1));
  EXPECT_THAT(Values(data.features()["age"]), ElementsAre(-1, 1));
  EXPECT_THAT(Values(data.features()["tags"]), ElementsAre(1, 1, 2, 2, 3));
  EXPECT_THAT(Values(data.features().sequences("tags").lengths()), ElementsAre(3, 2));
  EXPECT_THAT(Values(data.labels()), ElementsAre(0, 1));
  EXPECT_THAT(Values(data.weights()), ElementsAre(2, 1));

  const FeatureDataset other =
      reader.Read({folder_.Write("new.csv", "tags;age;city\n;;Bern\nc;35;ROME\n")}, false);
  EXPECT_THAT(Values(other.features()["city"]), ElementsAre(0, 2));
  EXPECT_THAT(Values(other.features()["age"]), ElementsAre(0, 0.5));
  EXPECT_FALSE(other.labels().defined());
  EXPECT_EQ(TableReader({train}).features().size(), 5);
}

}  // namespace
}  // namespace lockstep
