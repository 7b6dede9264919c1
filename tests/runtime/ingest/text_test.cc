#include <random>

#include "absl/strings/str_join.h"
#include "runtime/ingest/row_format.h"
#include "runtime/ingest/text/line_source.h"
#include "runtime/ingest/text/tabular_reader.h"
#include "runtime/ingest/tokens.h"
#include "tests/support/support.h"

namespace lockstep {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::string Split(TokenKind kind, std::string_view text) {
  std::vector<std::string> tokens;
  ForEachToken(kind, text, [&](const std::string& token) { tokens.push_back(token); });
  return absl::StrJoin(tokens, "|");
}

TEST(TokensTest, WordsAreLowerCasedAndPunctuationStandsAlone) {
  EXPECT_EQ(Split(TokenKind::kWord, " Don't pay\t$1.50?!\n<unk> a_b"),
            "don|'|t|pay|$|1|.|50|?|!|<|unk|>|a_b");
  EXPECT_EQ(Split(TokenKind::kWord, "CAFE\u0301\u00A0Caf\u00E9 ПРИВЕТ, soft\u00ADly हिंदी"),
            "café|café|привет|,|softly|हिंदी");
  EXPECT_EQ(Split(TokenKind::kWord, " \t"), "");
  EXPECT_EQ(Split(TokenKind::kWord, "“it’s”"), "\"|it|'|s|\"");
  EXPECT_EQ(FoldCase("Текст"), FoldCase("тЕКСТ"));
}

TEST(TokensTest, CharactersKeepTheirCaseAndSpaces) {
  EXPECT_EQ(Split(TokenKind::kChar, "A e\u0301\n"), "A| |é|\n");
}

TEST(VocabularyTest, PutsTheCommonestFirstAndBreaksTiesByBytes) {
  const Vocabulary vocabulary = Vocabulary::OfCommonest({"c", "b", "a", "rare"}, {2, 5, 2, 1}, 2);
  EXPECT_THAT(vocabulary.tokens(), ElementsAre("<unk>", "b", "a", "c"));
  EXPECT_EQ(vocabulary.Find("rare"), Vocabulary::kUnknownRow);
}

// Reads the columns "text" and "label", and writes each row down as "text=label".
class Transcript final : public RowSource {
 public:
  Transcript(const DataFiles& files, TabularFormat format, bool needs_label, Names* rows)
      : RowSource(files), format_(format), needs_label_(needs_label), rows_(rows) {}

  std::unique_ptr<Reader> Open(const Piece& piece, const std::vector<Column>&) const override {
    return std::make_unique<Writer>(*this, piece);
  }

 private:
  class Writer final : public LinePieceReader {
   public:
    Writer(const Transcript& source, const Piece& piece)
        : LinePieceReader(source.files(), piece),
          reader_(
              lines(), {source.format_},
              {{"text", "data.text_column"}, {"label", "data.label_column", source.needs_label_}}),
          rows_(*source.rows_) {}

    const Cells* Read(RowBuilder& builder) override {
      if (const Cells* cells = reader_.Read()) {
        rows_.push_back(absl::StrCat(std::get<std::string_view>((*cells)[0]), "=",
                                     std::get<std::string_view>((*cells)[1])));
      }
      builder.EndRow(0);
      return nullptr;
    }

   private:
    TabularReader reader_;
    Names& rows_;
  };

  TabularFormat format_;
  bool needs_label_;
  Names* rows_;
};

// The rows as "text=label|...", or the error.
std::string Read(const std::string& contents, TabularFormat format = TabularFormat::kCsv,
                 bool needs_label = true) {
  const ScratchFolder folder;
  std::vector<std::string> rows;
  const std::string error = ErrorOf([&] {
    const RowFormat texts{.source_of = SourceMaker<Transcript>(format, needs_label, &rows)};
    StreamRows(DataFiles({folder.Write("t", contents)}), texts, [](const RowBuilder&) {});
  });
  return error == "no error" ? absl::StrJoin(rows, "|") : error;
}

TEST(CsvTest, FilesAsPeopleSaveThemReadAsTheCleanOne) {
  for (const char* contents :
       {"text,label\n\"a, \"\"b\"\"\n\nc\",x\n,y\n",
        "\xEF\xBB\xBFtext,label\r\n\"a, \"\"b\"\"\r\n\r\nc\",x\r\n\"\",y",
        "Label; Text ;id\nx;\"a, \"\"b\"\"\n\nc\";1\ny;;2\n",
        "Tickets, exported today\n\n\"text\",\"label\"\n,\n \"a, \"\"b\"\"\n\nc\" ,x\n\n,y,,\n,,\n",
        "sep=;\ntext;label\n\"a, \"\"b\"\"\n\nc\";x\ntext;label\n;y\n",
        "text\tlabel\n\"a, \"\"b\"\"\n\nc\"\tx\n\ty\n"}) {
    EXPECT_EQ(Read(contents), "a, \"b\"\n\nc=x|=y") << contents;
  }
}

TEST(CsvTest, QuotesThatDoNotEncloseACellAreText) {
  EXPECT_EQ(Read("text,label\n5\" disk,x\n\"No\" she said,y\n"), "5\" disk=x|\"No\" she said=y");
  EXPECT_EQ(Read("text\tlabel\n\"open, and\tx\nshut\"\ty\n\"last\tz", TabularFormat::kTsv),
            "\"open, and=x|shut\"=y|\"last=z");
  EXPECT_EQ(Read("text\tlabel\n\"a\tx\n\nb\ty\n5\"\tz", TabularFormat::kTsv), "\"a=x|b=y|5\"=z");
}

TEST(CsvTest, LabelsAreOptionalForPredictionsAndAnEmptyTextKeepsItsPlace) {
  EXPECT_EQ(Read("Title\ntext\na\n\"\"\ntext\n", TabularFormat::kCsv, false), "a=|=|text=");
  EXPECT_EQ(Read("text\na\n\nb\n\n", TabularFormat::kCsv, false), "a=|=|b=");
  EXPECT_EQ(Read("text,label\na\nb,x\n", TabularFormat::kCsv, false), "a=|b=x");
  EXPECT_THAT(Read("body,type\nhello,text\nbye,text\n", TabularFormat::kCsv, false),
              HasSubstr("t:1: no column is named \"text\""));
}

TEST(CsvTest, ErrorsNameTheLineAndTheCause) {
  for (
      const auto& [contents, message] : std::vector<std::pair<std::string, std::string>>{
          {"Title\ntext,category\na,b\n",
           R"(t:2: no column is named "label", as data.label_column asks; the columns are "text", "category")"},
          {"Текст,label\n", "the columns are \"Текст\""},
          {"label\ttext\nx\t\"a\n\ny\tb\nz\t5\"\n",
           "t:2: a quote that opens on this line would swallow"},
          {"1 3:1\n", "t:1: no column is named \"text\""},
          {"text,Label,LABEL\n", "t:1: 2 columns are named \"label\""},
          {"text,label\n\"a\nb\",x\nc, d,y\n", "t:4: the row has 3 cells and the header has 2"},
          {"text,label\na\n", "t:2: the row has 1 cell"},
          {"text,label\na,x\n\"b,y\nc,z\n", "t:3: a quote that opens on this line is never closed"},
          {"text,label\n\"b,y\n\"c\",z\n",
           "t:2: a quote that opens on this line closes in the middle"},
          {"text,label\na,x\ncaf\xE9,y\n", "t:3: the text is not UTF-8"},
          {std::string("\xFF\xFEt\0e\0", 6), "t:1: the file seems to be UTF-16"}}) {
    EXPECT_THAT(Read(contents), HasSubstr(message));
  }
}

TEST(CsvTest, ReadsBackTheCellsThatItWrites) {
  std::mt19937 random(1);
  std::string contents = "text,label\n";
  std::vector<std::string> expected;
  for (int row = 0; row < 500; ++row) {
    std::string text;
    while (random() % 6 != 0) text += "ab ,;\"\n"[random() % 7];
    absl::StrAppend(&contents, AsCsvCell(text), ",x\n");
    expected.push_back(text + "=x");
  }
  EXPECT_EQ(Read(contents), absl::StrJoin(expected, "|"));
}

TEST(CsvTest, ACellThatASpreadsheetWouldRunStaysText) {
  EXPECT_EQ(AsCsvCell("=1+1"), "'=1+1");
  EXPECT_EQ(AsCsvCell("@a,b"), "\"'@a,b\"");
  EXPECT_EQ(AsCsvCell("-2+3"), "'-2+3");
  EXPECT_EQ(AsCsvCell("-1"), "-1");
  EXPECT_EQ(AsCsvCell("+"), "+");
}

TEST(JsonLinesTest, ReadsTextsNumbersAndNulls) {
  EXPECT_EQ(Read("{\"Text\": \"caf\\u00e9\\n\", \"label\": 3.0, \"x\": [1]}\r\n\n{\"label\": true, "
                 "\"text\": null}",
                 TabularFormat::kJsonLines),
            "café\n=3|=true");
}

TEST(JsonLinesTest, ErrorsNameTheLineAndTheCause) {
  for (const auto& [line, message] :
       {std::pair(R"({"text": "a", "label": )", "t:2: not valid JSON"),
        {R"({"text": "a", "label": 1e999})", "t:2: not valid JSON"},
        {R"([{"text": "a"}])", "t:2: the line is a JSON array"},
        {R"({"text": ["a"], "label": 1})", "t:2: \"text\" is a JSON array"},
        {R"({"body": "a", "label": 1})", R"(the columns are "body", "label")"}}) {
    EXPECT_THAT(
        Read(absl::StrCat("{\"text\": \"\", \"label\": 1}\n", line), TabularFormat::kJsonLines),
        HasSubstr(message));
  }
}

}  // namespace
}  // namespace lockstep
