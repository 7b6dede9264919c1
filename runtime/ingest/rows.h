// Parsed data, in the one form that every format is read into. A row is a record of 32-bit words:
// the number of values, the label, the ids, and the values. Ids past the last value have the
// value 1.

#ifndef LOCKSTEP_RUNTIME_INGEST_ROWS_H_
#define LOCKSTEP_RUNTIME_INGEST_ROWS_H_

#include <array>
#include <atomic>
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

  // A class's number, or the bits of a float to predict.
  int32_t label;
  std::span<const int32_t> ids;
  // The bits of floats, for the first ids.
  std::span<const int32_t> values;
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
  // Statistics of one id's finite values. The sums are of the values less the first of them, so
  // that large ones keep their precision.
  struct Moments {
    double first = 0;
    double count = 0;
    double sum = 0;
    double squares = 0;
    double least = 0;
    double most = 0;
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
  // One for each of the first RowFormat::measured_ids ids.
  std::vector<Moments> moments;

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
    const auto body = words_.subspan(begin + Row::kHeaderWords, end - begin - Row::kHeaderWords);
    const size_t values = static_cast<uint32_t>(words_[begin]);
    if (values > body.size() / 2) throw Damage();
    return {words_[begin + 1], body.first(body.size() - values), body.last(values)};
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
