// Parsed data, in the one form that every format is read into. A row is a record of 32-bit words:
// the number of values, the label, the ids, the values, and any weight. Ids past the last value
// have the value 1.

#ifndef LOCKSTEP_RUNTIME_INGEST_ROWS_H_
#define LOCKSTEP_RUNTIME_INGEST_ROWS_H_

#include <array>
#include <atomic>
#include <bit>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "runtime/ingest/data_files.h"
#include "runtime/ingest/remark.h"

namespace lockstep {

struct Row {
  static constexpr int64_t kHeaderWords = 2;
  // Flags in the word that has the number of values.
  static constexpr uint32_t kHasWeight = 1U << 31;
  static constexpr uint32_t kIsHeldOut = 1U << 30;

  // A class's number, or the bits of a float to predict.
  int32_t label;
  std::span<const int32_t> ids;
  // The bits of floats, for the first ids.
  std::span<const int32_t> values;
  float weight = 1;
  // Whether data.valid_by sets the row aside for validation.
  bool is_held_out = false;
};

// How far a file has been read.
struct ReadPosition {
  // The position in the source's own unit, such as bytes of text or rows of a columnar file.
  int64_t offset = 0;
  // The Place::number of what was read last.
  int64_t number = 0;
};

// What is known of a data set's rows as a whole.
struct RowSummary {
  struct Label {
    std::string name;
    Place first_seen;
  };
  // How well one column's cells suit the model.
  struct ColumnCounts {
    // The categories that the model lists, and those that it does not.
    int64_t known = 0;
    int64_t unknown = 0;
    // The cells that should be numbers or dates, and were read as missing.
    int64_t unreadable = 0;
    Place first_unreadable;
    std::string first_unreadable_cell;
  };
  struct Remarks {
    int64_t count = 0;
    Place first;
  };

  // The token of each id and the name of each class, numbered in order of first appearance. Each
  // is empty if the encoder had its numbers beforehand.
  std::vector<std::string> tokens;
  std::vector<Label> labels;
  // The largest id plus one.
  int64_t id_limit = 0;
  // How many rows have a weight other than 1.
  int64_t weighted_rows = 0;
  // By position in FeatureEncoder::columns. It ends at the last that has a count.
  std::vector<ColumnCounts> columns;

  int64_t skipped_entries = 0;
  int64_t skipped_rows = 0;
  Place first_skipped;
  std::string first_skipped_cause;
  // Indexed by Remark.
  std::array<Remarks, kRemarkKinds> remarks;

  // For the rows of one piece of a file: where their reader began and ended.
  int64_t piece_begin = 0;
  ReadPosition piece_end;

  // Checkpoints store it as the data's fingerprint, so the same input must always give the same.
  int64_t checksum = 0;

  template <typename Archive>
  void Walk(Archive& archive) {
    archive.List(tokens, [&](std::string& token) { archive.Text(token); });
    archive.List(labels, [&](Label& label) {
      archive.Text(label.name);
      archive.Plain(label.first_seen);
    });
    archive.List(columns, [&](ColumnCounts& counts) {
      archive.Plain(counts.known);
      archive.Plain(counts.unknown);
      archive.Plain(counts.unreadable);
      archive.Plain(counts.first_unreadable);
      archive.Text(counts.first_unreadable_cell);
    });
    archive.Plain(first_skipped);
    archive.Text(first_skipped_cause);
    archive.Plain(remarks);
    for (int64_t* number : {&id_limit, &weighted_rows, &skipped_entries, &skipped_rows,
                            &piece_begin, &piece_end.offset, &piece_end.number, &checksum})
      archive.Plain(*number);
  }
};

// A read-only view of encoded rows, in memory or mapped from a cache file.
class Rows {
 public:
  // Record i is `words` from starts[i] to starts[i + 1]. `owner` keeps both alive. For rows
  // in a file, `is_intact` tells whether that still holds what was written.
  Rows(std::shared_ptr<const void> owner, std::span<const int32_t> words,
       std::span<const int64_t> starts, RowSummary summary,
       std::function<bool()> is_intact = nullptr);

  int64_t size() const { return std::ssize(starts_) - 1; }
  const RowSummary& summary() const { return summary_; }
  std::span<const int32_t> words() const { return words_; }
  std::span<const int64_t> starts() const { return starts_; }

  Row operator[](int64_t row) const {
    const int64_t begin = starts_[row];
    const int64_t end = starts_[row + 1];
    if (begin < 0 || end > std::ssize(words_) || end < begin || end - begin < Row::kHeaderWords)
      throw Damage();
    auto body = words_.subspan(begin + Row::kHeaderWords, end - begin - Row::kHeaderWords);
    const auto head = static_cast<uint32_t>(words_[begin]);
    float weight = 1;
    if ((head & Row::kHasWeight) != 0 && !body.empty()) {
      weight = std::bit_cast<float>(body.back());
      body = body.first(body.size() - 1);
    }
    const size_t values = head & ~(Row::kHasWeight | Row::kIsHeldOut);
    if (values > body.size() / 2) throw Damage();
    return {words_[begin + 1], body.first(body.size() - values), body.last(values), weight,
            (head & Row::kIsHeldOut) != 0};
  }

  // For rows with no values: how many ids come before `row`, which may be size().
  int64_t IdsBefore(int64_t row) const;
  // For rows with no values: the row that holds the id at `position`, counting through all rows.
  int64_t RowOfId(int64_t position) const;

  // Has the kernel start to read the rows from `begin` to `end` from the disk. From then on
  // it reads no other rows ahead.
  void Prefetch(int64_t begin, int64_t end) const;

  // Throws Damage if the file has been damaged since it was opened. Call it for each batch.
  void RequireIntact() const {
    if (is_intact_ && !is_intact_()) throw Damage();
  }

  // The error for a damaged cache. Users of the rows also throw it for a number that is out of
  // bounds, since the file may change at any time.
  static Error Damage();

 private:
  std::shared_ptr<const void> owner_;
  std::span<const int32_t> words_;
  std::span<const int64_t> starts_;
  RowSummary summary_;
  std::function<bool()> is_intact_;
  std::unique_ptr<std::atomic<bool>> told_kernel_ = std::make_unique<std::atomic<bool>>();
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_INGEST_ROWS_H_
