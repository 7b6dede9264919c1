#ifndef LOCKSTEP_RUNTIME_INGEST_ROWS_ROW_BUILDER_H_
#define LOCKSTEP_RUNTIME_INGEST_ROWS_ROW_BUILDER_H_

#include <algorithm>
#include <bit>
#include <cstdint>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "runtime/ingest/rows/rows.h"

namespace lockstep {

constexpr int64_t kMostLabels = 1 << 20;

// Collects rows, and gives them up in chunks. The summary covers all chunks so far.
class RowBuilder {
 public:
  static constexpr int64_t kChunkRows = 1 << 14;

  // Drops any row that was not ended.
  void BeginRow(Place place) {
    place_ = place;
    entries_.clear();
    skipped_entries_ = 0;
  }
  void Add(int32_t id, float value = 1) {
    entries_.push_back(static_cast<uint64_t>(id) << 32 | std::bit_cast<uint32_t>(value));
  }
  // An id that the row names and does not store.
  void Mention(int32_t id) { summary_.id_limit = std::max<int64_t>(summary_.id_limit, id + 1L); }
  void SkipEntry() { ++skipped_entries_; }
  // Sorts the row by id, and sums the values of one that is repeated.
  void Merge();
  void EndRow(int32_t label);
  void SkipRow(const std::string& cause);
  // On a line of the file that the row began in.
  void Note(Remark remark, int64_t line);

  int32_t NumberOfToken(const std::string& token);
  int32_t NumberOfLabel(const std::string& name) { return NumberOfLabel({name, place_}); }

  // Takes over another builder's summary, whose lines are counted from `lines_before`.
  struct Renumbering {
    std::vector<int32_t> tokens;
    std::vector<int32_t> labels;
  };
  Renumbering Absorb(const RowSummary& other, int64_t lines_before);
  // And then each of its rows.
  void Append(const Row& row, const Renumbering& numbers);

  int64_t size() const { return std::ssize(starts_) - 1; }
  bool is_full() const;
  const RowSummary& summary() const { return summary_; }
  // For each row of the chunk that was skipped as bad or as totals, how many came before it.
  const std::vector<int64_t>& gaps() const { return gaps_; }

  // Valid until the builder changes. Its summary has only the checksum, if that is asked for.
  Rows chunk(bool with_checksum = false) const;
  void ClearChunk();

 private:
  int32_t NumberOfLabel(const RowSummary::Label& label);

  Place place_;
  // An id above a value's bits, so that they sort as numbers.
  std::vector<uint64_t> entries_;
  int64_t skipped_entries_ = 0;

  std::vector<int32_t> words_;
  std::vector<int64_t> starts_ = {0};
  std::vector<int64_t> gaps_;

  RowSummary summary_;
  std::unordered_map<std::string, int32_t> token_numbers_;
  std::unordered_map<std::string, int32_t> label_numbers_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_INGEST_ROWS_ROW_BUILDER_H_
