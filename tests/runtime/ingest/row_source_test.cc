#include "runtime/ingest/row_source.h"

#include <cmath>
#include <random>

#include <omp.h>
#include <numeric>
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "nlohmann/json.hpp"
#include "runtime/ingest/row_cache.h"
#include "runtime/job/saved_schema.h"
#include "runtime/job/table_encoding.h"
#include "tests/runtime/ingest/memory_source.h"
#include "tests/runtime/ingest/shared_folder.h"

namespace lockstep {
namespace {

using testing::HasSubstr;

// The same data twice: as typed cells in memory, and as the text that a program would write for
// them.
class RowSourceTest : public SharedFolderTest {
 protected:
  static constexpr int64_t kRows = 500;
  static constexpr int64_t kGroupRows = 37;

  RowSourceTest() {
    using Choices = std::vector<std::pair<Cell, std::string>>;
    const Choices odd_prices = {{{}, ""}, {NAN, "nan"}, {-INFINITY, "-inf"}, {-0.0, "-0.0"}};
    const Choices cities = {{"Roma", "Roma"}, {" Zürich", "Zu\u0308rich"}, {{}, ""}};
    const Choices sizes = {{7.0, "7.0"}, {0.25, "0.25"}, {NAN, ""}};
    const Choices notes = {{"Cheap, and\ngood", "\"Cheap, and\ngood\""}, {"bad", "bad"}, {{}, ""}};
    std::mt19937 random(1);
    for (int64_t row = 0; row < kRows; ++row) {
      const auto any_of = [&](const Choices& choices) {
        return choices[random() % choices.size()];
      };
      const auto integer = [](int64_t x) { return Choices::value_type(x, absl::StrCat(x)); };
      const double price = std::normal_distribution<>(0, 1e3)(random);
      const Choices cells = {
          row % 9 == 0 ? any_of(odd_prices)
                       : Choices::value_type(price, absl::StrFormat("%.17g", price)),
          integer(static_cast<int64_t>(random() % 90) - 5),
          // A double would lose the last digits of these.
          integer((int64_t{1} << 60) + static_cast<int64_t>(random() % 40)), any_of(cities),
          any_of(sizes), any_of(notes),
          // New classes keep appearing, so that each piece numbers them differently.
          integer(static_cast<int64_t>(random() % (2 + row / 100)))};
      Names texts;
      table_.rows.emplace_back();
      for (const auto& [cell, text] : cells) {
        table_.rows.back().push_back(cell);
        texts.push_back(text);
      }
      absl::StrAppend(&csv_, absl::StrJoin(texts, ","), "\n");
    }
  }

  // With the same encoder as `format`.
  RowFormat InMemory(RowFormat format) const {
    format.source_of = SourceMaker<MemorySource>(&table_, kGroupRows);
    return format;
  }

  std::shared_ptr<const Rows> Load(const DataFiles& files, const RowFormat& format) {
    return LoadRows(TestWorld().communicator(), files, format,
                    {.folder = folder_ / "cache", .name = absl::StrCat(++caches_)});
  }

  void ExpectTheRowsOfTheCsv(const RowFormat& format) {
    const auto expected = Load(DataFiles({Write("data.csv", csv_)}), format);
    ASSERT_EQ(expected->size(), kRows);
    ForEachCpuSetting([&] {
      const auto rows = Load(memory_, InMemory(format));
      EXPECT_THAT(rows->words(), testing::ElementsAreArray(expected->words()));
      // It also covers the rows' starts, the tokens and the names of the classes.
      EXPECT_EQ(rows->summary().checksum, expected->summary().checksum);
    });
    std::vector<int32_t> streamed;
    StreamRows(memory_, InMemory(format), [&](const RowBuilder& rows) {
      std::ranges::copy(rows.chunk().words(), std::back_inserter(streamed));
    });
    EXPECT_THAT(streamed, testing::ElementsAreArray(expected->words()));
  }

  // The schema that all ranks fit to `files` together, as model.json has it.
  std::string SchemaOf(const DataFiles& files, const RowFormat& format, int64_t piece_bytes) const {
    const TableSummary summary = Summarize(TestWorld().communicator(), files, format,
                                           {table_.names, kinds_}, {.piece_bytes = piece_bytes});
    EXPECT_EQ(summary.rows, kRows);
    nlohmann::ordered_json saved;
    SaveSchema(FitSchema(table_.names, kinds_, summary, {}), saved);
    return saved.dump();
  }

  RowFormat Features(NumberViews numbers, LabelKind labels) const {
    RowFormat format = TabularRowFormat({}, {table_.names});
    const TableSummary summary = Summarize(LoneWorld().communicator(), memory_, InMemory(format),
                                           {table_.names, kinds_}, {});
    table_.opened = 0;
    const auto schema =
        std::make_shared<Schema>(FitSchema(table_.names, kinds_, summary, {numbers}));
    format.encoder = FeatureEncoder::ForColumns(
        MakeSchemaEncoder(IndexSchema(schema), {schema->CountFeatures()}), {labels});
    return format;
  }

  TypedTable table_{{"price", "count", "user_id", "city", "size", "note", "label"}};
  const ChosenKinds kinds_ = {ColumnKind::kNumeric, {}, {}, {}, ColumnKind::kCategorical, {},
                              ColumnKind::kLabel};
  std::string csv_ = absl::StrJoin(table_.names, ",") + "\n";
  const DataFiles memory_{{"memory"}};
  int caches_ = 0;
};

TEST_F(RowSourceTest, TypedCellsGiveTheSchemaOfTheirCsvInAnyPieces) {
  const RowFormat format = TabularRowFormat({}, {table_.names});
  const DataFiles csv({Write("data.csv", csv_)});
  const std::string expected = SchemaOf(csv, format, 1 << 30);
  EXPECT_THAT(expected, HasSubstr(R"("values":["Roma","Zürich"])"));
  ForEachCpuSetting([&] {
    EXPECT_EQ(SchemaOf(memory_, InMemory(format), 1), expected);
    // Some of these pieces start inside a quoted cell.
    for (const int64_t bytes : {8000, 9000, 10000, 11000})
      EXPECT_EQ(SchemaOf(csv, format, bytes), expected);
  });
}

TEST_F(RowSourceTest, TypedCellsGiveTheFeaturesOfTheirCsv) {
  ExpectTheRowsOfTheCsv(Features(NumberViews::kAuto, LabelKind::kClass));
  ExpectTheRowsOfTheCsv(Features(NumberViews::kScaled, LabelKind::kValue));
  ExpectTheRowsOfTheCsv(Features(NumberViews::kScaled, LabelKind::kIgnored));
}

TEST_F(RowSourceTest, TypedCellsGiveTheTokensOfTheirCsv) {
  ExpectTheRowsOfTheCsv(LabelledTextFormat({{}, "note", "label", {LabelKind::kText}}, nullptr));
}

TEST_F(RowSourceTest, RanksShareThePiecesAndEachIsReadOnce) {
  Load(memory_, InMemory(Features(NumberViews::kAuto, LabelKind::kClass)));
  const auto opened = AllGatherStructs<int64_t>(TestWorld().communicator(), {table_.opened.load()});
  EXPECT_THAT(opened, testing::Each(testing::Gt(0)));
  // One thread alone reads the file as one piece.
  const bool is_alone = opened.size() == 1 && omp_get_max_threads() == 1;
  EXPECT_EQ(std::reduce(opened.begin(), opened.end()), is_alone ? 1 : kRows / kGroupRows + 1);
}

TEST_F(RowSourceTest, ABadRowIsNamedByItsNumberWhicheverPieceHasIt) {
  RowFormat format = InMemory(Features(NumberViews::kScaled, LabelKind::kValue));
  table_.rows[332][0] = 1e39;
  table_.rows[450].back() = {};
  ForEachCpuSetting([&] {
    EXPECT_THAT(ErrorOf([&] {
                  LoadRows(LoneWorld().communicator(), memory_, format,
                           {.folder = own_.path() / "lone"});
                }),
                HasSubstr(R"(memory:333: "1e+39" in column "price" is not a finite number)"));
  });
  format.skips_bad_rows = true;
  const auto rows = Load(memory_, format);
  EXPECT_EQ(rows->size(), kRows - 2);
  EXPECT_EQ(rows->summary().first_skipped.number, 333);
}

}  // namespace
}  // namespace lockstep
