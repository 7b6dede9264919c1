#include "runtime/ingest/tabular/tabular_format.h"
#include "tests/runtime/ingest/memory_source.h"
#include "tests/support/support.h"

namespace lockstep {
namespace {

TEST(KeptColumnsTest, TypedCellsAreSpelledAsInCsv) {
  const TypedTable table{.names = {"id", "text", "price"},
                         .rows = {{(int64_t{1} << 60) + 1, "a", 0.25}, {{}, "b", 7.0}}};
  RowFormat format = LabelledTextFormat({.text_column = "text", .label_column = "label"}, nullptr);
  format.source_of = SourceMaker<MemorySource>(&table, 1);
  format.kept_columns = {"price", "id"};
  Names kept;
  const RowSummary summary = StreamRows(DataFiles({"memory"}), format,
                                        [&](const RowBuilder& rows) { kept = rows.kept(); });
  EXPECT_THAT(kept, testing::ElementsAre("0.25", "1152921504606846977", "7", ""));
  EXPECT_THAT(summary.tokens, testing::ElementsAre("a", "b"));
}

TEST(KeptColumnsTest, LongKeptCellsEndAChunkEarly) {
  constexpr size_t kCell = size_t{1} << 20;
  constexpr size_t kRows = 48;
  std::string text = "text,note\n";
  for (size_t row = 0; row < kRows; ++row) text += "a," + std::string(kCell, 'x') + "\n";
  const ScratchFolder folder;
  RowFormat format = LabelledTextFormat({.text_column = "text", .label_column = "label"}, nullptr);
  format.kept_columns = {"note"};
  std::vector<size_t> chunks;
  StreamRows(DataFiles({folder.Write("long.csv", text)}), format, [&](const RowBuilder& rows) {
    EXPECT_EQ(std::ssize(rows.kept()), rows.size());
    chunks.push_back(rows.kept().size());
  });
  EXPECT_THAT(chunks, testing::ElementsAre(32, 16));
}

}  // namespace
}  // namespace lockstep
