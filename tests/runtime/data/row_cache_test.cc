#include "runtime/data/rows/row_cache.h"

#include <atomic>
#include <random>

#include "absl/strings/str_join.h"
#include "comm/plain_collectives.h"
#include "runtime/data/formats/libsvm_format.h"
#include "runtime/data/formats/text_formats.h"
#include "runtime/data/text/csv_reader.h"
#include "tests/support/support.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

// All ranks use rank 0's folder.
class RowCacheTest : public testing::Test {
 protected:
  ~RowCacheTest() override { TestWorld().communicator().Barrier(); }

  fs::path Write(const std::string& name, const std::string& contents) const {
    TestWorld().communicator().Barrier();
    if (Rank() == 0) own_.Write(name, contents);
    TestWorld().communicator().Barrier();
    return folder_ / name;
  }

  std::shared_ptr<const Rows> Load(const Files& files, RowFormat format,
                                   int64_t piece_bytes = 1 << 20,
                                   const std::string& cache = "cache") {
    format.open = [this, open = format.open](LineReader& lines, size_t file) {
      ++opened_;
      return open(lines, file);
    };
    auto rows = LoadRows(TestWorld().communicator(), Source(files), format,
                         {.folder = folder_ / cache, .name = "a", .piece_bytes = piece_bytes});
    TestWorld().communicator().Barrier();
    return rows;
  }

  // Whether any rank has parsed since the last call.
  bool HasParsed() {
    const auto counts =
        AllGatherStructs<int64_t>(TestWorld().communicator(), {opened_.exchange(0)});
    return std::ranges::max(counts) > 0;
  }

  static std::string Show(const Rows& rows) {
    const RowSummary& summary = rows.summary();
    std::string text =
        absl::StrCat(absl::StrJoin(rows.words(), " "), "|", absl::StrJoin(summary.tokens, " "), "|",
                     summary.id_limit, " ", summary.checksum, " ", summary.skipped_rows, " ",
                     summary.first_skipped.file, ":", summary.first_skipped.line);
    for (const auto& [name, place] : summary.labels)
      absl::StrAppend(&text, "|", name, " ", place.file, ":", place.line);
    return text;
  }

  static RowFormat Texts() {
    return LabelledTextFormat({{}, "text", "label", {LabelKind::kText}}, nullptr);
  }
  static RowFormat LibSvm() { return LibSvmFormat({.labels = {LabelKind::kClass}}); }

  // Its quoted cells hold lines that look like rows.
  static std::string TrickyCsv(int seed) {
    std::mt19937 random(seed);
    std::string csv = "A title\r\ntext,label\r\n";
    for (int row = 0; row < 300; ++row) {
      std::string text = absl::StrCat("w", random() % 200);
      while (random() % 3 == 0)
        absl::StrAppend(&text, ",x\r\nw", random() % 200, random() % 4 == 0 ? "\"" : "");
      absl::StrAppend(&csv, AsCsvCell(text), ",",
                      row % 97 == 96 ? "" : absl::StrCat("c", random() % (1 + row / 20)),
                      random() % 9 == 0 ? "\n\n" : "\r\n");
    }
    return csv;
  }

  ScratchFolder own_;
  const fs::path folder_ = BroadcastText(TestWorld().communicator(), own_.path().string());
  std::atomic<int64_t> opened_ = 0;
};

TEST_F(RowCacheTest, PiecesOfAnySizeGiveTheRowsOfOnePass) {
  const Files files = {Write("a.csv", TrickyCsv(1)), Write("empty.csv", ""),
                       Write("b.csv", TrickyCsv(2))};
  RowFormat format = Texts();
  format.skips_bad_rows = true;
  std::vector<int32_t> words;
  const RowSummary streamed = StreamRows(Source(files), format, [&](const RowBuilder& rows) {
    std::ranges::copy(rows.chunk().words(), std::back_inserter(words));
  });
  const auto whole = Load(files, format);
  EXPECT_THAT(whole->words(), testing::ElementsAreArray(words));
  EXPECT_EQ(whole->size(), 594);
  EXPECT_EQ(whole->summary().first_skipped.line, streamed.first_skipped.line);
  int caches = 0;
  ForEachCpuSetting([&] {
    for (const int64_t bytes : {97, 1000})
      EXPECT_EQ(Show(*Load(files, format, bytes, absl::StrCat(++caches))), Show(*whole)) << bytes;
  });
}

TEST_F(RowCacheTest, ABadRowHasItsLineWhicheverThreadMetIt) {
  std::string text;
  for (int line = 1; line <= 400; ++line)
    text += line == 333 || line == 390 ? "1 3:abc\n" : "0 1:1\r\n";
  const fs::path file = own_.Write("own.svm", text);
  ForEachCpuSetting([&] {
    EXPECT_THAT(ErrorOf([&] {
                  LoadRows(LoneWorld().communicator(), Source({file}), LibSvm(),
                           {.folder = own_.path() / "lone", .piece_bytes = 100});
                }),
                HasSubstr("own.svm:333: the value in \"3:abc\""));
    EXPECT_TRUE(fs::is_empty(own_.path() / "lone"));
  });
}

TEST_F(RowCacheTest, IsBuiltAgainOnlyWhenTheSourceOrTheRecipeChanges) {
  const fs::path file = Write("a.svm", "1 1:1\n0 2:1\n");
  Load({file}, LibSvm());
  EXPECT_TRUE(HasParsed());
  EXPECT_EQ(Load({file}, LibSvm())->summary().id_limit, 3);
  EXPECT_FALSE(HasParsed());

  // The same size, and the same time of writing.
  const auto written = fs::last_write_time(file);
  usleep(20'000);
  Write("a.svm", "1 1:1\n0 7:1\n");
  if (Rank() == 0) fs::last_write_time(file, written);
  TestWorld().communicator().Barrier();
  EXPECT_EQ(Load({file}, LibSvm())->summary().id_limit, 8);
  EXPECT_TRUE(HasParsed());
  EXPECT_THAT(Load({file}, LibSvmFormat({.labels = {LabelKind::kValue}}))->summary().labels,
              testing::IsEmpty());
}

TEST_F(RowCacheTest, ADamagedOrCutOffCacheIsNeverTrusted) {
  const fs::path file = Write("a.svm", "1 1:0.5\n0 2:1\n");
  const std::string expected = Show(*Load({file}, LibSvm()));
  const std::string bytes =
      BroadcastText(TestWorld().communicator(), Rank() == 0 ? own_.Read("cache/a.rows") : "");
  for (size_t at = 0; at < bytes.size(); at += 23) {
    std::string flipped = bytes;
    flipped[at] ^= 1;
    for (const std::string& damaged : {flipped, bytes.substr(0, at)}) {
      HasParsed();
      Write("cache/a.rows", damaged);
      EXPECT_EQ(Show(*Load({file}, LibSvm())), expected);
      EXPECT_TRUE(HasParsed()) << at;
    }
  }
}

TEST_F(RowCacheTest, WhatAKilledBuildLeftIsRemoved) {
  Write("cache/.building-killed/leader", "0\n");
  Write("cache/.building-killed/all", "half");
  Load({Write("a.svm", "1 1:1\n")}, LibSvm());
  EXPECT_THAT(std::vector<fs::path>(fs::directory_iterator(folder_ / "cache"), {}),
              testing::ElementsAre(folder_ / "cache/a.rows"));
}

TEST_F(RowCacheTest, RanksThatShareNoFolderEachGetTheRows) {
  const Files files = {Write("a.csv", "text,label\n" + std::string(40, 'a') + ",x\nb c,y\nc,x\n")};
  const std::string expected = Show(*Load(files, Texts()));
  // Rank 0 has its cache already, and the others do not.
  EXPECT_EQ(
      Show(*Load(files, Texts(), 10, Rank() == 0 ? "cache" : absl::StrCat("host-", Rank() % 2))),
      expected);
}

}  // namespace

}  // namespace lockstep
