#include <random>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "runtime/job/model_store.h"
#include "tests/runtime/ingest/table_fixture.h"

namespace lockstep {
namespace {

using testing::HasSubstr;

// Numbers are read as they stand, so that the rows show what the cells were taken for.
class TabularTest : public TableFixture {
 protected:
  TabularTest() { choices_.numbers = NumberViews::kRaw; }

  // A label, 3 counts and 4 hexadecimal ids, some of them empty.
  static std::string RawLog() {
    std::mt19937 random(1);
    std::string log;
    for (int row = 0; row < 200; ++row) {
      absl::StrAppend(&log, random() % 2);
      for (int i = 0; i < 3; ++i)
        absl::StrAppend(&log, "\t", random() % 3 == 0 ? "" : absl::StrCat(random() % 50));
      for (int i = 0; i < 4; ++i) {
        absl::StrAppend(
            &log, "\t",
            random() % 5 == 0
                ? ""
                : absl::StrFormat("%08x", static_cast<uint32_t>(random() % 30 * 0x9E3779B9 + i)));
      }
      log += "\n";
    }
    return log;
  }

  static constexpr const char* kClean =
      "price,città,label\n1.5,Roma,1\n2.125,\"a, \"\"b\"\"\nc\",0\n,Zürich,1\n-3,,0\n";

  TabularFiles& files_ = options_.tables;
  std::string& encoding_ = options_.encoding;
};

// Saved models depend on these. They are from the functions of tools/golden/table_models.py.
TEST_F(TabularTest, TheHashesOfVersion1NeverChange) {
  Settings saved = ReadDescription(folder_.Write("model.json", R"({"format_version": 1, "recipe": [
      {"name": "Site", "kind": "categorical"}, {"name": "n", "kind": "bucketed", "edges": [1, 5]},
      {"name": "label", "kind": "label"}]})"));
  features_ = 1 << 20;
  table_ = std::make_unique<TableEncoding>(saved, features_);
  EXPECT_EQ(Read({"site,n,label\n68fd1e64,5,1\nZürich,-0.75,0\n,,0\n"}),
            "1 199219 828842|0 4685 565924|0 203652 736181");
}

TEST_F(TabularTest, FilesAsPeopleSaveThemGiveTheRowsOfTheCleanOne) {
  const std::string expected = FitAndRead({kClean});
  EXPECT_EQ(expected, "1 0:1.5 3|0 0:2.125 5|1 1 4|0 0:-3 2");
  for (const Names& saved : std::vector<Names>{
           {"\xEF\xBB\xBF" + absl::StrReplaceAll(kClean, {{"\n", "\r\n"}})},
           {"PRICE;CITTÀ;Label\n1,5;Roma;1\n2,125;\"a, \"\"b\"\"\nc\";0\nNA;Zürich;1,0\n-3;;0"},
           {"Sales,,\nExported 2024,by us,\n,,\n price , citta\u0300 ,label\n\"1,5\", Roma,+1\n\n"
            "\"2,125\",\"a, \"\"b\"\"\nc\",0\n\"\",\"\",\"\"\n,Zu\u0308rich,1\n-3,,0\n,,\n"},
           {"sep=|\nlabel|price|città|\n1|1.5|Roma|\n0|2.125|\"a, "
            "\"\"b\"\"\nc\"|\n1|null|Zürich|\n0|-3e0||\n"},
           {",price,città,label\n0,1.5,Roma,1\n1,2.125,\"a, "
            "\"\"b\"\"\nc\",0\n2,,Zürich,1\n3,-3.0,,0\n"},
           {"", "price,città,label\n1.5,Roma,1\n",
            "label\tprice\tcittà\n0\t2.125\t\"a, \"\"b\"\"\nc\"\n", ",Zürich,1\n-3,,0\n"}}) {
    EXPECT_EQ(FitAndRead(saved), expected) << saved.back();
  }
}

TEST_F(TabularTest, AnotherEncodingIsNamedByAKey) {
  const std::string expected = FitAndRead({kClean});
  const std::string latin = absl::StrReplaceAll(kClean, {{"à", "\xE0"}, {"ü", "\xFC"}});
  std::string wide = "\xFF\xFE";
  for (const char c : latin) wide += {c, '\0'};
  EXPECT_THAT(FitAndRead({latin}),
              HasSubstr("t0:1: the text is not UTF-8; name its encoding, as in data.encoding"));
  EXPECT_THAT(FitAndRead({wide}), HasSubstr("set data.encoding = \"utf-16\""));
  encoding_ = "windows-1252";
  EXPECT_EQ(FitAndRead({latin}), expected);
  EXPECT_THAT(Read({latin + "1,\x81,0\n"}), HasSubstr("t0:7: the text is not windows-1252"));
  encoding_ = "utf-16";
  EXPECT_EQ(FitAndRead({wide}), expected);
}

TEST_F(TabularTest, ARawLogNeedsNoKeysAndPredictsWithOrWithoutItsLabel) {
  const std::string log = RawLog();
  EXPECT_EQ(Fit({log}), R"(4 categorical, 3 numeric, label "1")");
  const std::string rows = Read({log});
  EXPECT_EQ(std::ranges::count(rows, '|'), 199);
  EXPECT_EQ(FitAndRead({"Clicks of day 1\n\n" + absl::StrReplaceAll(log, {{"\t", ";"}})}), rows);
  const std::string unlabelled =
      absl::StrReplaceAll("\n" + log, {{"\n0\t", "\n"}, {"\n1\t", "\n"}});
  EXPECT_EQ(Read({unlabelled}, LabelKind::kIgnored), Read({log}, LabelKind::kIgnored));
  EXPECT_THAT(Read({unlabelled}),
              HasSubstr("t0:2: the table has 7 columns, and those expected are these 8"));
}

TEST_F(TabularTest, KindsFollowTheCellsAndTheNames) {
  std::string csv = "id,zip,userId,size,\"grade\n(letter)\",paid,click\n";
  for (int row = 0; row < 30; ++row) {
    absl::StrAppend(&csv, row, ",0", 1000 + row, ",", row % 7, ",",
                    row == 3 ? "?" : absl::StrCat(row * 0.5), ",", row % 2 == 0 ? "A" : "1", ",",
                    row % 3, ",", row % 2, "\n");
  }
  const auto kinds = [&] {
    std::string summary = Fit({csv});
    if (absl::StrContains(summary, ": ")) return summary;
    return absl::StrJoin(schema().columns, " ",
                         [](auto* out, auto& column) { *out += NameOf(column.kind); });
  };
  EXPECT_EQ(kinds(), "ignored ignored categorical numeric categorical numeric label");
  choices_ = {
      .label = "Paid", .categorical = {"*"}, .numeric = {"3", "SIZE"}, .ignored = {"click"}};
  EXPECT_EQ(kinds(), "categorical categorical numeric numeric categorical label ignored");
  choices_ = {.ignored = {"zip..4"}};
  EXPECT_EQ(kinds(), "ignored ignored ignored ignored categorical numeric label");
  choices_ = {.categorical = {"size"}, .numeric = {"4"}};
  EXPECT_THAT(kinds(),
              HasSubstr("t0:1: the column \"size\" is in both data.categorical and data.numeric"));
  choices_ = {.numeric = {"weight*"}};
  EXPECT_THAT(kinds(), HasSubstr("no column is named \"weight*\", as data.numeric asks"));
}

TEST_F(TabularTest, WhatIsAmbiguousNamesTheKeyThatSettlesIt) {
  for (const auto& [contents, message] : std::vector<std::pair<std::string, std::string>>{
           {"a,b,sold\n1,2,0\n3,4,1\n",
            R"(t0:1: no column is named "label", as data.label_column asks)"},
           {"1,5,0\n0,6,1\n1,7,1\n0,8,0\n",
            "t0:1: the table has no header, and its rows do not show which"},
           {"1,a|b\n0,c|d\n1,e|f\n",
            "t0:1: the separator may be \",\" or \"|\"; set data.separator"},
           {"a;label\n7;0\n1,234;1\n", "t0:3: \"1,234\" may be 1.234 or 1234; set data.decimal"},
           {"a;label\n898;0\n1.679;1\n", "t0:3: \"1.679\" may be 1679 or 1.679; set data.decimal"},
           {"PK\3\4a,label\n", "t0: the file is a zip archive"},
           {"a,label\n01/02/2024,0\n03/04/2024,1\n",
            "in column \"a\" shows whether the day or the month comes first; set data.date_order"},
           {"a,label\n1,0\n2\n3,1\n", "t0:3: the row has 1 cell and the header has 2"},
           {"a,label\n1,0\n2,\n", "t0:3: the row has no label"},
           {"a,A,a,label\n1,2,3,0\n", "t0:1: 2 columns are named \"a\""},
           {"1 3:1\n0 2:1\n", "t0:1: the table has one column"},
           {"label" + std::string(kMostColumns, ',') + "x\n0,1\n",
            "more than the limit of 100000 columns"}}) {
    EXPECT_THAT(FitAndRead({contents}), HasSubstr(message));
  }
  files_.decimal = DecimalMark::kComma;
  EXPECT_EQ(FitAndRead({"a;label\n7;0\n1,234;1\n"}), "0 0:7|1 0:1.234");
  files_ = {.separator = ' ', .columns = {"a", "label"}};
  EXPECT_EQ(FitAndRead({"7 0\n8 1\n"}), "0 0:7|1 0:8");
  EXPECT_EQ(FitAndRead({"old names\n7 0\n8 1\n"}), "0 0:7|1 0:8");
}

TEST_F(TabularTest, ARowReadsTheSameWhateverRowsAreBesideIt) {
  const auto last_row = [&](const std::string& contents) {
    const std::string rows = Read({contents}, LabelKind::kIgnored);
    return rows.substr(rows.rfind('?'));
  };
  choices_.label = "3";
  Fit({"u1;a;yes\nu2;a;no\nu1;b;no\n"});
  EXPECT_EQ(last_row("u3;c\n"), last_row("u1;a\nu1;a\nu3;c\n"));
  for (const char* contents : {"u1;a\nu3;c\nu5;d\n", "u1;\nu3;c\nu5;d\n"})
    EXPECT_EQ(std::ranges::count(Read({contents}, LabelKind::kIgnored), '?'), 3) << contents;

  choices_.label = "label";
  Fit({"price;cut;label\n8.831;0,8;1\n900;2;0\n"});
  EXPECT_EQ(last_row("price;cut\n8.500;2\n"), "? 0:8500 1:2");
}

TEST_F(TabularTest, ASpreadsheetsBooleansAndNegativesAreThoseOfTheCleanFile) {
  EXPECT_EQ(FitAndRead({"new,sum,label\nTRUE,(1.5),1\nFALSE,2.5-,0\n"}),
            FitAndRead({"new,sum,label\nTrue,-1.5,1\nfalse,-2.5,0\n"}));
}

TEST_F(TabularTest, AHeaderThatMovesColumnsIsNotReadByPosition) {
  files_.columns = {"age", "income", "score", "label"};
  Fit({"30,2500,1,0\n40,900,2,1\n"});
  EXPECT_EQ(Read({"age,income,points\n30,2500,2\n"}, LabelKind::kIgnored), "? 0:30 1:2500 2:2");
  EXPECT_THAT(Read({"income,age,points\n2500,30,2\n"}, LabelKind::kIgnored),
              HasSubstr("no column is named \"score\""));
}

TEST_F(TabularTest, NamedColumnsComeInAnyOrderAndAMissingOneIsNamed) {
  Fit({kClean});
  EXPECT_EQ(Read({"note,Città,price\nx,Roma,1.5\n"}, LabelKind::kIgnored),
            Read({"price,città,label\n1.5,Roma,\n"}, LabelKind::kIgnored));
  EXPECT_THAT(Read({"price,label\n1,0\n"}), HasSubstr("t0:1: no column is named \"città\""));
  EXPECT_THAT(Read({"1.5,Roma,1\n"}), HasSubstr("set data.header = false"));
}

TEST_F(TabularTest, ALastRowIsTotalsOnlyIfItsNumbersAddUp) {
  const std::string table = "fuel,litres,label\nEsso,1000.5,1\nAral,20,0\nAvia,3,1\n";
  const std::string rows = FitAndRead({table});
  for (const char* end : {"Total,1023.5,2\n", ",,\n TOTAL: ,\"1,024\",\n,,\n# by Ann\n\n",
                          "Grand Total,,2", ",1023.5,Sum\n"})
    EXPECT_EQ(FitAndRead({table + end}), rows) << end;
  EXPECT_EQ(
      FitAndRead({"fuel;litres;label\nEsso;1.000,5;1\nAral;20;0\nAvia;3;1\nTotal;1.023,5;\n"}),
      rows);
  // The name of a brand.
  for (const char* end :
       {"Total,40,1\n", "Total,1023.5,1\nEsso,1,0\n", "Total,5,0\nTotal,1028.5,1\n"}) {
    const std::string read = FitAndRead({table + end});
    EXPECT_EQ(std::ranges::count(read, '|'), 2 + std::ranges::count(std::string(end), '\n'))
        << read;
  }
  EXPECT_THAT(FitAndRead({table + "Subtotal,1023.5,2\nJet,4,0\nTotal,1027.5,2\n"}),
              HasSubstr("t0:5: the row holds the totals"));
}

TEST_F(TabularTest, ALineThatStartsWithAHashIsARowIfItHasTheTablesCells) {
  const std::string rows = FitAndRead({"colour,label\n\"#fff\",1\nred,0\n"});
  EXPECT_EQ(std::ranges::count(rows, '|'), 1);
  EXPECT_EQ(FitAndRead({"colour,label\n# light\n#fff,1\n  # a, b, c\nred,0\n#\n"}), rows);
  EXPECT_EQ(FitAndRead({"colour,label,\n#fff,1\nred,0\n"}), rows);
  // A quote in a comment takes no rows with it, whether or not another closes it.
  EXPECT_EQ(FitAndRead({"colour,label\n#fff,1\n# a,b,\"c\nred,0\n"}), rows);
  EXPECT_EQ(FitAndRead({"colour,label\n# a,b,\"c\n#fff,1\n# d\"\nred,0\n"}), rows);
}

TEST_F(TabularTest, AGlobOrARangePassesOverPandasIndex) {
  for (const char* pattern : {"*", "1..2"}) {
    choices_.categorical = {pattern};
    for (const std::string name : {"", "Unnamed: 0"}) {
      EXPECT_THAT(Fit({name + ",size,label\n0,5,1\n1,6,0\n"}),
                  testing::StartsWith("1 categorical, label \"label\", ignored"));
    }
  }
  choices_.categorical = {"1"};
  EXPECT_THAT(Fit({",size,label\n0,5,1\n1,6,0\n"}), HasSubstr("column 1 has no name"));
}

TEST_F(TabularTest, SpacesAreTheSeparatorOnlyWhereNoOtherFitsAsWell) {
  const auto separator = [&](const std::string& contents) {
    return SampleTabularFiles(Write({contents}), files_, std::nullopt).separator;
  };
  EXPECT_EQ(separator("a b label\n0.5 x 1\n# a longer comment\n2 y 0\n"), ' ');
  EXPECT_EQ(separator("0.5 [1;2] 1\n2 [3;4] 0\n3 [5;6] 0\n"), ' ');
  EXPECT_EQ(separator("a, b, label\n1, 2, 0\n3, 4, 1\n"), ',');
  EXPECT_EQ(separator("1, 2, 0\n3, 4, 1\n5, 6, 1\n"), ',');
  EXPECT_EQ(separator("net weight;label\n5 kg;0\n7 kg;1\n"), ';');
  EXPECT_EQ(separator("Our log\n2024-01-01 10:00,5,0\n2024-01-02 11:00,6,1\n"), ',');
}

TEST_F(TabularTest, TheWidestTableIsReadAndOneMoreColumnIsRefused) {
  const auto table = [](size_t columns) {
    std::string header;
    std::string zeros;
    for (size_t i = 1; i < columns; ++i) {
      absl::StrAppend(&header, "c", i, ",");
      zeros += "0,";
    }
    return absl::StrCat(header, "label\n", zeros, "0\n", header, "label\n", zeros, "1\n");
  };
  EXPECT_EQ(Fit({table(kMostColumns)}), "99999 numeric, label \"label\"");
  EXPECT_THAT(Fit({table(kMostColumns + 1)}), HasSubstr("t0:1: the table has more than the limit"));
}

}  // namespace

}  // namespace lockstep
