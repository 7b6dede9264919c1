#include <zlib.h>

#include <random>

#include "absl/strings/str_format.h"
#include "runtime/ingest/text/line_reader.h"
#include "tests/support/support.h"

namespace lockstep {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

class LibSvmTest : public testing::Test {
 protected:
  TensorDataset Read(const std::string& text, const LibSvmOptions& options = {}) {
    return ReadLibSvm({folder_.Write("data.svm", text)}, options);
  }

  // As clean LibSVM, with | between rows.
  std::string Clean(const std::string& text, const LibSvmOptions& options = {}) {
    const TensorDataset data = Read(text, options);
    const CsrParts parts = PartsOfCsr(data.inputs());
    const int64_t* offsets = parts.offsets.data<int64_t>();
    std::string clean;
    for (int64_t row = 0; row < data.size(); ++row) {
      absl::StrAppend(
          &clean, row > 0 ? "|" : "",
          data.labels().defined() ? absl::StrCat(data.labels().data<float>()[row]) : "?");
      for (int64_t i = offsets[row]; i < offsets[row + 1]; ++i) {
        absl::StrAppend(&clean, " ", parts.columns.data<int32_t>()[i], ":",
                        parts.values.data<float>()[i]);
      }
    }
    return clean;
  }

  std::string ErrorFor(const std::string& text, const LibSvmOptions& options = {}) {
    return ErrorOf([&] { Read(text, options); });
  }

  std::string Gzipped(const std::string& text) {
    gzFile file = gzopen((folder_.path() / "packed").c_str(), "wb");
    gzwrite(file, text.data(), text.size());
    gzclose(file);
    return folder_.Read("packed");
  }

  ScratchFolder folder_;
};

TEST_F(LibSvmTest, ReadsARowWithAQueryIdAndACommentHoweverItIsSpaced) {
  for (const char* text :
       {"+1 qid:3 7:1 2:.5 # note\n", "+1 qid:3 7:1 2:.5 # note\r\n", "+1\tqid:3\t7:1\t2:.5\t#note",
        "  +1  qid:3 7:1 2:.5 \n", "1.0 2:5e-1 7:+1\r"}) {
    EXPECT_EQ(Clean(text), "1 2:0.5 7:1") << text;
  }
}

TEST_F(LibSvmTest, ReadsCommentsBlankLinesAByteOrderMarkALoneLabelAndIndexZero) {
  EXPECT_EQ(Clean("\xEF\xBB\xBF# title\n\n1 0:2\n \t\n-1\n# 5 5:5\n\xEF\xBB\xBF"
                  "0 3:1"),
            "1 0:2|-1|0 3:1");
  EXPECT_EQ(Read("1 0:2\n0 3:1").inputs().shape(), (Shape{2, 4}));
}

TEST_F(LibSvmTest, SumsARepeatedIndex) {
  EXPECT_EQ(Clean("1 4:1 2:1 4:2.5\n0 4:1 4:1"), "1 2:1 4:3.5|0 4:2");
}

TEST_F(LibSvmTest, AWrittenZeroIsNotStoredButCountsAsAFeature) {
  EXPECT_EQ(Clean("1 1:0 2:1e-400 3:1 9:0.0"), "1 3:1");
  EXPECT_EQ(Read("1 3:1 9:0").inputs().size(1), 10);
}

TEST_F(LibSvmTest, NamesTheFileLineAndCause) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"1 3:abc", "value in \"3:abc\" is not a finite number"},
      {"1 3:nan", "value in \"3:nan\" is not a finite number"},
      {"1 3:1e60", "that float32 can hold"},
      {"1 3:3e38 3:3e38", "sum to more than float32"},
      {"1 3:", "value in \"3:\""},
      {"1 3:1,5", "value in \"3:1,5\""},
      {"1 -4:1", "index in \"-4:1\" is negative"},
      {"1 2.5:1", "whole number for the index"},
      {"1 99999999999:1", "above the limit of 2147483646"},
      {"1 99999999999999999999999:1", "above the limit of 2147483646"},
      {"1,0.5,3", "looks like CSV"},
      {"1\t0.5\t3", "looks like CSV"},
      {"age,income,label", "looks like CSV"},
      {"inf 1:1", "label \"inf\" is not a finite number"},
      {"3:1 4:1", "not with a label"},
      {std::string("1\0 \0", 4), "UTF-16"}};
  for (const auto& [line, cause] : cases) {
    EXPECT_THAT(ErrorFor("0 1:1\r\n\r\n" + line + "\n"),
                AllOf(HasSubstr("data.svm:3: "), HasSubstr(cause)));
  }
  EXPECT_THAT(ErrorFor("# nothing\n"), HasSubstr("data.svm: there are no rows"));
  EXPECT_THAT(ErrorOf([] { ReadLibSvm({"absent.svm"}); }),
              HasSubstr("absent.svm: cannot open: No such file"));
  EXPECT_THAT(ErrorOf([&] { ReadLibSvm({folder_.path()}); }), HasSubstr("Is a directory"));
}

TEST_F(LibSvmTest, AnIndexBeyondTheFeaturesIsAnErrorOrIsCounted) {
  EXPECT_THAT(ErrorFor("1 2:1 5:1", {.features = 5}),
              HasSubstr(":1: index 5 needs 6 features, and the model has 5"));
  int64_t skipped = 0;
  EXPECT_EQ(Clean("1 2:1 5:1 6:1", {.features = 5, .skipped_entries = &skipped}), "1 2:1");
  EXPECT_EQ(skipped, 2);
}

TEST_F(LibSvmTest, IgnoredLabelsMayBeMissingOrPlaceholders) {
  EXPECT_EQ(Clean("1 2:1\n3:1\n? 4:1\nqid:1 5:1\n0\n", {.ignore_labels = true}),
            "? 2:1|? 3:1|? 4:1|? 5:1|?");
  EXPECT_THAT(ErrorFor("1,2,3\n", {.ignore_labels = true}), HasSubstr("looks like CSV"));
  EXPECT_THAT(ErrorFor("hello\nworld\n", {.ignore_labels = true}), HasSubstr("another format"));
}

TEST_F(LibSvmTest, ReadsGzipOfSeveralMembersAndRefusesOneThatIsCutOff) {
  EXPECT_EQ(Clean(Gzipped("1 2:1\n") + Gzipped("0 3:1\n")), "1 2:1|0 3:1");
  std::string text;
  for (int row = 0; row < 2000; ++row) absl::StrAppend(&text, row % 2, " ", row, ":1\n");
  const std::string packed = Gzipped(text);
  for (const size_t kept : {packed.size() / 2, packed.size() - 4}) {
    EXPECT_THAT(ErrorFor(packed.substr(0, kept)),
                testing::ContainsRegex("data.svm:[0-9]+: the gzip file is cut off"));
  }
}

TEST_F(LibSvmTest, ReadsOnPastTheZerosThatPadAGzipMember) {
  const std::string first = Gzipped("1 2:1\n");
  const std::string second = Gzipped("0 3:1\n");
  // The longer ones put the second member's start on either side of the reader's chunk boundary.
  const size_t to_boundary = (1 << 18) - first.size();
  for (const size_t zeros : {size_t{1}, to_boundary - 1, to_boundary, 3 * to_boundary}) {
    const std::string padding(zeros, '\0');
    EXPECT_EQ(Clean(absl::StrCat(first, padding, second, padding)), "1 2:1|0 3:1") << zeros;
  }
}

TEST_F(LibSvmTest, NamesTheStrayBytesAfterAGzipMember) {
  const std::string member = Gzipped("1 2:1\n");
  EXPECT_THAT(ErrorFor(member + "0 3:1\n"),
              HasSubstr(absl::StrCat("data.svm:2: 6 stray bytes follow the gzip data, from byte ",
                                     member.size(), " on: \"0 3:1\\n\"")));
  for (const std::string& stray : {std::string("\x1F"), std::string("\0\0x", 3), "x" + member})
    EXPECT_THAT(ErrorFor(member + stray), HasSubstr("stray bytes"));
  std::string flipped = member;
  flipped[member.size() - 6] ^= 1;
  EXPECT_THAT(ErrorFor(flipped), HasSubstr("the gzip file is damaged"));
}

TEST_F(LibSvmTest, AFirstPairThatBreaksTheOrderMayBeAWeightedLabel) {
  EXPECT_THAT(ErrorFor("2:0.5 3:1 4:1\n7:2 1:1 5:1\n", {.ignore_labels = true}),
              HasSubstr("data.svm:1: \"2:0.5\" may be label:weight"));
  EXPECT_EQ(Clean("7:2 5:1 1:1\n", {.ignore_labels = true}), "? 1:1 5:1 7:2");
}

TEST_F(LibSvmTest, ReadsFilesInOrder) {
  const TensorDataset data = ReadLibSvm({folder_.Write("b", "2 1:1"), folder_.Write("a", "3 1:1")});
  EXPECT_THAT(Values(data.labels()), ElementsAre(2, 3));
}

TEST_F(LibSvmTest, RefusesALineBeyondTheLimit) {
  EXPECT_THAT(ErrorFor(std::string(LineReader::kLongestLine + 1, '1')),
              HasSubstr(":1: the line is longer than the limit of 64 MiB"));
}

// Long enough that line endings fall on the reader's chunk boundaries.
TEST_F(LibSvmTest, RandomSpellingsReadAsTheCleanFile) {
  std::mt19937 random(1);
  const auto pick = [&](const std::vector<std::string>& choices) {
    return choices[random() % choices.size()];
  };
  std::string clean;
  std::string messy;
  int lines = 0;
  for (int row = 0; row < 120'000; ++row, ++lines) {
    absl::StrAppend(&clean, row > 0 ? "|" : "", "1");
    messy += pick({"1", "+1", " 1.0", "1e0"});
    std::vector<std::string> entries;
    for (uint64_t column = random() % 9; column < 9; column += 1 + random() % 9) {
      absl::StrAppend(&clean, " ", column, ":0.25");
      entries.push_back(absl::StrCat(pick({" ", "\t", "  "}), column, ":",
                                     pick({"0.25", ".25", "25e-2", "+0.250"})));
    }
    std::ranges::shuffle(entries, random);
    for (const std::string& entry : entries) messy += entry;
    messy += pick({"", " ", " # 9:9"}) + pick({"\n", "\r\n", "\r"});
  }
  EXPECT_TRUE(Clean(messy) == clean);
  EXPECT_THAT(ErrorFor(messy + "x"), HasSubstr(absl::StrCat(":", lines + 1, ": ")));
}

}  // namespace
}  // namespace lockstep
