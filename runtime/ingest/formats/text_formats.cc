#include "runtime/ingest/formats/text_formats.h"

#include <memory>

#include "absl/strings/escaping.h"
#include "runtime/ingest/text/tabular_reader.h"
#include "runtime/io/checksum.h"

namespace lockstep {
namespace {

std::string RecipeOf(const Vocabulary* vocabulary) {
  if (vocabulary == nullptr) return "new tokens";
  Checksum checksum;
  for (const std::string& token : vocabulary->tokens())
    checksum.Add(token).Add(std::string(1, '\0'));
  return absl::StrCat(vocabulary->size(), " tokens ", checksum.value());
}

void AddTokens(TokenKind kind, std::string_view text, const Vocabulary* vocabulary,
               RowBuilder& rows) {
  ForEachToken(kind, text, [&](const std::string& token) {
    rows.Add(vocabulary != nullptr ? vocabulary->Find(token) : rows.NumberOfToken(token));
  });
}

}  // namespace

RowFormat LabelledTextFormat(const LabelledText& table, const Vocabulary* vocabulary) {
  const auto open = [table, vocabulary](LineReader& lines, size_t /*file*/) -> RowParser {
    const bool needs_labels = table.labels.kind != LabelKind::kIgnored;
    TabularOptions options = table.files.OptionsFor(lines.path());
    options.keeps_empty_rows = !needs_labels;
    const auto reader = std::make_shared<TabularReader>(
        lines, options,
        std::vector<Column>{{table.text_column, "data.text_column"},
                            {table.label_column, "data.label_column", needs_labels}});
    return [reader, vocabulary, labels = LabelReader(table.labels)](RowBuilder& rows) mutable {
      const Cells* cells =
          reader->Read([&](Remark remark, int64_t line) { rows.Note(remark, line); });
      if (cells == nullptr) return;
      const int32_t label = labels.Read((*cells)[1], rows);
      AddTokens(TokenKind::kWord, (*cells)[0], vocabulary, rows);
      rows.EndRow(label);
    };
  };
  return {.recipe = absl::StrCat("texts ", table.files.Recipe(), absl::CEscape(table.text_column),
                                 "\n", absl::CEscape(table.label_column), "\n",
                                 RecipeOf(vocabulary), " ", table.labels.Recipe()),
          .open = open};
}

RowFormat PlainTextFormat(TokenKind kind, bool with_line_ends, const Vocabulary* vocabulary) {
  const auto open = [=](LineReader& lines, size_t /*file*/) -> RowParser {
    return [=, &lines](RowBuilder& rows) {
      const std::string_view line = lines.Next().value_or("");
      RequireUtf8(line);
      AddTokens(kind, absl::StrCat(line, with_line_ends ? "\n" : ""), vocabulary, rows);
      rows.EndRow(/*label=*/0);
    };
  };
  return {.recipe = absl::StrCat(with_line_ends ? "text " : "lines ", static_cast<int>(kind), " ",
                                 RecipeOf(vocabulary)),
          .open = open};
}

}  // namespace lockstep
