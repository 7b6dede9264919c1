// The cells that Parquet files give, their pieces, and what damage does.

#include <malloc.h>

#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <future>

#include "absl/strings/str_replace.h"
#include "runtime/ingest/arrow/parquet_source.h"
#include "runtime/ingest/arrow/shortest_decimal.h"
#include "runtime/ingest/tabular/tabular_format.h"
#include "tests/parquet/golden_files.h"

namespace lockstep {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

// A cell with its type: text as it is, and the others after a mark.
std::string Shown(const Cell& cell) {
  if (std::holds_alternative<std::monostate>(cell)) return "(missing)";
  constexpr const char* kMarks[] = {"", "(double)", "(integer)", ""};
  std::string buffer;
  return absl::StrCat(kMarks[cell.index()], TextOf(cell, buffer));
}

// The cells of a piece, row after row.
Names CellsOf(const RowSource& source, const std::vector<Column>& columns,
              const RowSource::Piece& piece = {}) {
  const std::unique_ptr<RowSource::Reader> reader = source.Open(piece, columns);
  RowBuilder unused;
  Names cells;
  while (!reader->AtEnd()) {
    for (const Cell& cell : *reader->Read(unused)) cells.push_back(Shown(cell));
  }
  return cells;
}

class ParquetSourceTest : public testing::Test {
 protected:
  const RowSource& SourceOf(const std::string& bytes, const std::string& name = "t.parquet",
                            const TrainingLayout& training = {}) {
    source_.reset();
    files_ = std::make_unique<DataFiles>(Files{WriteBelow(folder_, name, bytes)});
    source_ = TabularRowFormat({}, training).source_of(*files_);
    return *source_;
  }

  std::string ErrorIn(const std::string& bytes, const std::vector<Column>& columns) {
    return ErrorOf([&] { CellsOf(SourceOf(bytes), columns); });
  }

  ScratchFolder folder_;
  std::unique_ptr<DataFiles> files_;
  std::unique_ptr<RowSource> source_;
};

TEST_F(ParquetSourceTest, EachTypeGivesTheCellThatItsCsvWould) {
  const std::vector<std::array<std::string, 3>> cases = {
      {"null", "(missing)", "(missing)"},
      {"bool", "true", "false"},
      {"int8", "(integer)-128", "(integer)7"},
      {"int16", "(integer)-32768", "(integer)7"},
      {"int32", "(integer)-2147483648", "(integer)7"},
      {"int64", "(integer)-9223372036854775808", "(integer)7"},
      {"uint8", "(integer)255", "(integer)7"},
      {"uint16", "(integer)65535", "(integer)7"},
      {"uint32", "(integer)4294967295", "(integer)7"},
      {"uint64", "18446744073709551615", "(integer)7"},
      {"float16", "(double)-0.1", "(double)65500"},
      {"float32", "(double)0.1", "(double)-1.1e+30"},
      {"float64", "(double)0.30000000000000004", "(double)-inf"},
      {"decimal32", "-12.50", "0.05"},
      {"decimal128", "-18446744073709551616", "0"},
      {"decimal256", "1" + std::string(50, '0') + ".001", "-0.001"},
      {"date32", "2022-01-31", "0001-02-03"},
      {"date64", "2000-02-29", "1969-12-31"},
      {"seconds", "2022-01-31 13:45:00", "9999-12-31 00:00:00"},
      {"millis", "1969-12-31 23:59:59.999", "1970-01-01 00:00:01.5"},
      {"nanos", "1970-01-01 00:00:00.000000001", "1970-01-01 00:00:01"},
      {"zoned", "2022-01-31 13:45:00", "1970-01-01 00:00:00"},
      {"time32", "13:45:00", "00:00:01.25"},
      {"time64", "13:45:00", "23:59:59.000001"},
      {"duration", "(integer)90", "(double)-1.5"},
      {"string", "é", std::string("a\0b", 3)},
      {"large_string", "a", ""},
      {"string_view", "longer than twelve bytes", "b"},
      {"dictionary", "x", "y"},
      {"binary", "text", "ff00"},
      {"fixed_binary", "ab", "8001"},
      {"uuid", "30313233-3435-3637-3839-616263646566", "00000000-0000-0000-0000-000000000001"},
      {"json", "{}", "[1]"},
      {"list", "a|b", ""},
      {"large_list", "0.1|2", ""},
      {"fixed_list", "1|2", "3|4"},
      {"dictionary_list", "x|y", "y"},
      {"date_list", "2022-01-31|2022-01-31", ""}};
  const RowSource& source = SourceOf(GoldenBytes("types.parquet"));
  for (const auto& [name, first, second] : cases) {
    const std::string third = name == "fixed_list" ? "" : "(missing)";
    EXPECT_EQ(CellsOf(source, {{name}}), Names({first, second, third})) << name;
  }
  EXPECT_EQ(SampleTabularFiles(*files_, {}, std::nullopt).names.size(), cases.size());
  EXPECT_THAT(CellsOf(SourceOf(GoldenBytes("int96.parquet")), {{"spark"}}),
              ElementsAre("2022-01-31 13:45:00", "9999-12-31 00:00:00.000005"));
}

TEST(ShortestDecimalTest, AFloatBecomesTheDoubleThatItsTextWould) {
  const auto differs = [](uint32_t bits) {
    const auto value = std::bit_cast<float>(bits);
    std::array<char, 32> text{};
    std::to_chars(text.begin(), text.end(), value, std::chars_format::scientific);
    return !std::isnan(value) && ShortestDecimalOf(value) != std::strtod(text.data(), nullptr);
  };
  for (uint64_t bits = 0; bits <= UINT32_MAX; bits += 9973) ASSERT_FALSE(differs(bits)) << bits;
  for (uint32_t power = 0; power < 512; ++power) ASSERT_FALSE(differs(power << 23)) << power;
  // NumPy's texts for the least float16, the least normal one, 2^-6, and the one after 1.
  EXPECT_EQ(ShortestDecimalOfFloat16(0x0001), 6e-8);
  EXPECT_EQ(ShortestDecimalOfFloat16(0x0400), 6.104e-5);
  EXPECT_EQ(ShortestDecimalOfFloat16(0x2400), 0.01563);
  EXPECT_EQ(ShortestDecimalOfFloat16(0x3C01), 1.001);
  EXPECT_EQ(ShortestDecimalOfFloat16(0xFC00), -INFINITY);
  EXPECT_TRUE(std::isnan(ShortestDecimalOfFloat16(0x7E00)));
}

TEST_F(ParquetSourceTest, PiecesAreRowGroupsThatThreadsReadAtOnce) {
  const RowSource& source = SourceOf(GoldenBytes("rows.parquet"));
  std::vector<int64_t> starts;
  std::vector<std::future<Names>> parts;
  for (const RowSource::Piece& piece : source.PiecesOf(0, /*piece_bytes=*/1)) {
    starts.push_back(piece.begin.offset);
    parts.push_back(
        std::async(std::launch::async, [&, piece] { return CellsOf(source, {{"n"}}, piece); }));
  }
  EXPECT_THAT(starts, ElementsAre(0, 30, 60, 90));
  int next = 0;
  for (std::future<Names>& part : parts) {
    for (const std::string& cell : part.get()) EXPECT_EQ(cell, absl::StrCat("(integer)", next++));
  }
  EXPECT_EQ(next, 100);
  EXPECT_EQ(source.PiecesOf(0, 1 << 20).size(), 1);
}

TEST_F(ParquetSourceTest, APieceMayStartAtAnyRowAndAskForColumnsInAnyOrder) {
  EXPECT_THAT(CellsOf(SourceOf(GoldenBytes("rows.parquet")),
                      {{"WORD"}, {.name = "absent", .required = false}, {"n"}, {"word"}},
                      {.begin = {.offset = 59}, .end = 61}),
              ElementsAre("word-059", "(missing)", "(integer)59", "word-059",  //
                          "word-060", "(missing)", "(integer)60", "word-060"));
  EXPECT_EQ(CellsOf(*source_, {{.name = "absent", .required = false}}).size(), 100);
  EXPECT_THAT(ErrorIn(GoldenBytes("rows.parquet"), {{"absent", "the model"}}),
              HasSubstr("t.parquet: no column is named \"absent\", as the model asks"));
  EXPECT_THAT(CellsOf(SourceOf(GoldenBytes("no_rows.parquet")), {{"n"}}), ElementsAre());
}

TEST_F(ParquetSourceTest, AModelOfAFileWithNoHeaderTakesColumnsByPosition) {
  const RowSource::Piece first{.end = 1};
  SourceOf(GoldenBytes("rows.parquet"), "t.parquet", {.names = {"1", "2"}, .has_header = false});
  EXPECT_THAT(CellsOf(*source_, {{"2"}}, first), ElementsAre("word-000"));
  SourceOf(GoldenBytes("rows.parquet"), "t.parquet", {{"1", "2", "3"}, /*has_header=*/false});
  EXPECT_THAT(CellsOf(*source_, {{"3"}, {.name = "1", .required = false}}, first),
              ElementsAre("word-000", "(missing)"));
  EXPECT_THAT(ErrorOf([&] { CellsOf(*source_, {{"3"}}); }), HasSubstr("the table has 2 columns"));
}

TEST_F(ParquetSourceTest, LongCellsComeInSmallBatches) {
  const auto allocated = [] { return int64_t{mallinfo().uordblks} + mallinfo().hblkhd; };
  const auto reader = SourceOf(GoldenBytes("long.parquet")).Open({}, {{"text"}});
  const int64_t before = allocated();
  RowBuilder unused;
  while (!reader->AtEnd()) {
    ASSERT_EQ(std::get<std::string_view>(reader->Read(unused)->front()).size(), 50000);
    if (reader->position().number % 500 == 0) {
      ASSERT_LT(allocated() - before, 40 << 20);
    }
  }
  EXPECT_EQ(reader->position().number, 8000);
}

TEST_F(ParquetSourceTest, OnlyANeededColumnMustHaveASupportedType) {
  const std::string bytes = GoldenBytes("nested.parquet");
  EXPECT_EQ(CellsOf(SourceOf(bytes), {{"label"}, {"size"}}).at(3), "(integer)2");
  const TabularSample sample = SampleTabularFiles(*files_, {}, std::nullopt);
  EXPECT_THAT(sample.unsupported, ElementsAre("point", "tags", "grid", "points"));
  EXPECT_EQ(sample.columns[1].numbers().size(), 100);
  EXPECT_THAT(ErrorIn(bytes, {{"point"}}),
              AllOf(HasSubstr("t.parquet: the column \"point\" holds structs"),
                    HasSubstr("data.ignore leaves a column out")));
  EXPECT_THAT(ErrorIn(bytes, {{"tags"}}), HasSubstr("\"tags\" holds maps"));
  EXPECT_THAT(ErrorIn(bytes, {{"grid"}}), HasSubstr("\"grid\" holds lists of lists"));
  EXPECT_THAT(ErrorIn(bytes, {{"points"}}), HasSubstr("\"points\" holds lists of structs"));
}

TEST_F(ParquetSourceTest, AChecksumFindsDamageInTheColumnsThatAreRead) {
  const std::string bytes =
      absl::StrReplaceAll(GoldenBytes("rows.parquet"), {{"word-042", "ward-042"}});
  EXPECT_THAT(
      ErrorIn(bytes, {{"n"}, {"word"}}),
      HasSubstr("t.parquet: the Parquet file is damaged, in column \"word\" of rows 31 to 60"));
  EXPECT_EQ(CellsOf(*source_, {{"n"}}).size(), 100);
}

TEST_F(ParquetSourceTest, NoFlippedByteChangesTheNumberOfRowsInSilence) {
  const std::string whole = GoldenBytes("rows.parquet");
  int refused = 0;
  for (size_t at = 0; at < whole.size(); at += 7) {
    std::string bytes = whole;
    bytes[at] ^= 4;
    try {
      EXPECT_EQ(CellsOf(SourceOf(bytes), {{"n"}, {"word"}}).size(), 200) << at;
    } catch (const Error& error) {
      EXPECT_EQ(error.exit_status(), 2) << at;
      ++refused;
    }
  }
  EXPECT_GT(refused, 280);
}

TEST_F(ParquetSourceTest, ACutOrEncryptedFileIsNamed) {
  const std::string whole = GoldenBytes("rows.parquet");
  for (const size_t size : {size_t{0}, size_t{4}, whole.size() / 2, whole.size() - 1}) {
    EXPECT_THAT(ErrorIn(whole.substr(0, size), {{"n"}}),
                HasSubstr("t.parquet: the file is cut short, damaged or not Parquet"));
  }
  EXPECT_THAT(ErrorIn(absl::StrReplaceAll(whole, {{"PAR1", "PARE"}}), {{"n"}}),
              HasSubstr("t.parquet: the Parquet file is encrypted"));
}

TEST_F(ParquetSourceTest, AFileThatChangesWhileItIsReadIsAnError) {
  const auto reader = SourceOf(GoldenBytes("rows.parquet")).Open({}, {{"n"}});
  folder_.Write("t.parquet", GoldenBytes("unchecked.parquet"));
  RowBuilder unused;
  EXPECT_THAT(ErrorOf([&] { reader->Read(unused); }),
              HasSubstr("was written to while it was read"));
}

TEST_F(ParquetSourceTest, TheFirstBytesCountForMoreThanTheName) {
  EXPECT_EQ(CellsOf(SourceOf(GoldenBytes("rows.parquet"), "t.csv"), {{"n"}}).at(1), "(integer)1");
  EXPECT_THAT(CellsOf(SourceOf("PAR1,PAR2\n1,2\n", "t"), {{"PAR2"}}), ElementsAre("2"));
}

TEST_F(ParquetSourceTest, FoldersSupplyTheColumnsThatAFileLacks) {
  SourceOf(GoldenBytes("rows.parquet"), "n=7/at=13%3A45/town=__HIVE_DEFAULT_PARTITION__/part");
  EXPECT_THAT(CellsOf(*source_, {{"at"}, {"town"}, {"n"}}, {.end = 1}),
              ElementsAre("13:45", "(missing)", "(integer)0"));
}

TEST_F(ParquetSourceTest, ASampleRunsOnThroughFilesOfBothKinds) {
  const auto csv = folder_.Write("a.csv", "word,n\nw,-1\nv,-2\n");
  const auto parquet = folder_.Write("b.parquet", GoldenBytes("rows.parquet"));
  const TabularSample text_first = SampleTabularFiles(DataFiles({csv, parquet}), {}, "n");
  EXPECT_EQ(text_first.columns[0][101], "word-099");
  const TabularSample text_last = SampleTabularFiles(DataFiles({parquet, csv}), {}, "n");
  EXPECT_EQ(text_last.columns[0][101], "-2");
  EXPECT_TRUE(text_last.is_whole);
  const TabularSample full = SampleTabularFiles(DataFiles(Files(50, parquet)), {}, "n");
  EXPECT_EQ(full.rows(), TabularSample::kMostRows);
  EXPECT_FALSE(full.is_whole);
}

}  // namespace
}  // namespace lockstep
