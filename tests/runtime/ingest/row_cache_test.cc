#include "runtime/ingest/row_cache.h"

#include <atomic>
#include <fstream>
#include <random>

#include "absl/strings/str_join.h"
#include "comm/group/plain_collectives.h"
#include "runtime/ingest/libsvm/libsvm_source.h"
#include "runtime/ingest/row_datasets.h"
#include "runtime/ingest/tabular/tabular_format.h"
#include "runtime/ingest/text/csv_reader.h"
#include "runtime/io/checksum.h"
#include "tests/runtime/ingest/memory_source.h"
#include "tests/runtime/ingest/shared_folder.h"
#include "tests/support/support.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

class RowCacheTest : public SharedFolderTest {
 protected:
  std::shared_ptr<const Rows> Load(const Files& files, RowFormat format,
                                   int64_t piece_bytes = 1 << 20,
                                   const std::string& cache = "cache") {
    // Every reader of a piece calls this.
    format.check = [this](const RowSummary&) { ++checks_; };
    auto rows = LoadRows(TestWorld().communicator(), DataFiles(files), format,
                         {.folder = folder_ / cache, .name = "a", .piece_bytes = piece_bytes});
    TestWorld().communicator().Barrier();
    return rows;
  }

  // Whether any rank has parsed since the last call.
  bool HasParsed() {
    const auto counts =
        AllGatherStructs<int64_t>(TestWorld().communicator(), {checks_.exchange(0)});
    return std::ranges::max(counts) > 0;
  }

  static std::string Show(const Rows& rows) {
    const RowSummary& summary = rows.summary();
    std::string text =
        absl::StrCat(absl::StrJoin(rows.words(), " "), "|", absl::StrJoin(summary.tokens, " "), "|",
                     summary.id_limit, " ", summary.checksum, " ", summary.skipped_rows, " ",
                     summary.first_skipped.file, ":", summary.first_skipped.number);
    for (const auto& [name, place] : summary.labels)
      absl::StrAppend(&text, "|", name, " ", place.file, ":", place.number);
    for (const auto& [count, first] : summary.remarks)
      absl::StrAppend(&text, "|", count, " from ", first.file, ":", first.number);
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
                      random() % 9 == 0 ? "\n\n" : "\r\n", row % 70 == 69 ? "# note\n,\n" : "");
    }
    return csv;
  }

  std::atomic<int64_t> checks_ = 0;
};

TEST_F(RowCacheTest, PiecesOfAnySizeGiveTheRowsOfOnePass) {
  const Files files = {Write("a.csv", TrickyCsv(1)), Write("empty.csv", ""),
                       Write("b.csv", TrickyCsv(2))};
  RowFormat format = Texts();
  format.skips_bad_rows = true;
  std::vector<int32_t> words;
  const RowSummary streamed = StreamRows(DataFiles(files), format, [&](const RowBuilder& rows) {
    std::ranges::copy(rows.chunk().words(), std::back_inserter(words));
  });
  const auto whole = Load(files, format);
  EXPECT_THAT(whole->words(), testing::ElementsAreArray(words));
  EXPECT_EQ(whole->size(), 594);
  EXPECT_EQ(whole->summary().first_skipped.number, streamed.first_skipped.number);
  const auto& remarks = whole->summary().remarks;
  EXPECT_EQ(remarks[static_cast<size_t>(Remark::kAboveTable)].count, 2);
  EXPECT_EQ(remarks[static_cast<size_t>(Remark::kComment)].count, 8);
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
                  LoadRows(LoneWorld().communicator(), DataFiles({file}), LibSvm(),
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

TEST_F(RowCacheTest, ZerosInALargeCacheAreFoundAndItIsBuiltAgain) {
  const std::vector<int32_t> mebibyte(1 << 18, 7);
  const TypedTable table{{"image"}, {270, {BytesOf(std::span(mebibyte))}}};
  const RowFormat format{.source_of = SourceMaker<MemorySource>(&table, /*group_rows=*/270),
                         .encoder = FeatureEncoder::ForImages({})};
  const fs::path file = "memory";
  Load({file}, format);
  HasParsed();
  Load({file}, format);
  EXPECT_FALSE(HasParsed());
  if (Rank() == 0) {
    const auto written = fs::last_write_time(folder_ / "cache/a.rows");
    std::fstream(folder_ / "cache/a.rows").seekp((260 << 20) + 50'000) << std::string(4096, '\0');
    fs::last_write_time(folder_ / "cache/a.rows", written);
  }
  TestWorld().communicator().Barrier();
  const auto rows = Load({file}, format);
  EXPECT_TRUE(HasParsed());
  EXPECT_TRUE(std::ranges::equal((*rows)[260].ids, mebibyte));
}

TEST_F(RowCacheTest, ACacheThatIsDamagedWhileInUseGivesNoBatch) {
  const fs::path cache = own_.path() / "lone/a.rows";
  for (const bool is_cut : {false, true}) {
    const auto data = CsrDataset(
        LoadRows(LoneWorld().communicator(), DataFiles({own_.Write("own.svm", "1 3:1\n0 2:1\n")}),
                 LibSvm(), {.folder = cache.parent_path(), .name = "a"}),
        4, {}, std::nullopt);
    const auto take = [&] { return ErrorOf([&] { data->Take(NumbersIn({0, 2})); }); };
    // As users do, to keep a scratch disk's files from being purged.
    fs::last_write_time(cache, fs::last_write_time(cache) - std::chrono::hours(1));
    EXPECT_EQ(take(), "no error");
    if (is_cut) {
      fs::resize_file(cache, 0);
    } else {
      std::fstream(cache).seekp(8) << '\0';
    }
    EXPECT_THAT(take(), HasSubstr("cache was damaged"));
  }
}

TEST_F(RowCacheTest, AFileThatChangesWhileItIsParsedIsAnError) {
  std::string text;
  for (int line = 0; line < 150'000; ++line) text += "0 1:1\n";
  for (const auto& [size, message] :
       {std::pair(600'000, "was cut short, from 900000 to 600000 bytes"),
        {900'006, "written to"}}) {
    const fs::path file = own_.path() / "own.svm";
    RowFormat format = LibSvm();
    format.skips_bad_rows = true;
    format.check = [&, new_size = size](const RowSummary&) { fs::resize_file(file, new_size); };
    own_.Write("own.svm", text);
    EXPECT_THAT(ErrorOf([&] { StreamRows(DataFiles({file}), format, [](const RowBuilder&) {}); }),
                HasSubstr(message));
    ForEachCpuSetting([&, expected = message] {
      own_.Write("own.svm", text);
      EXPECT_THAT(ErrorOf([&] {
                    LoadRows(LoneWorld().communicator(), DataFiles({file}), format,
                             {.folder = own_.path() / "lone", .piece_bytes = 100'000});
                  }),
                  HasSubstr(expected));
      EXPECT_TRUE(fs::is_empty(own_.path() / "lone"));
    });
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
