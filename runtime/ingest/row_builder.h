#ifndef LOCKSTEP_RUNTIME_INGEST_ROW_BUILDER_H_
#define LOCKSTEP_RUNTIME_INGEST_ROW_BUILDER_H_

#include <algorithm>
#include <bit>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "runtime/ingest/rows.h"

namespace lockstep {

constexpr int64_t kMostLabels = 1 << 20;

// Collects encoded rows, to be taken out a chunk at a time. The summary covers all chunks so far.
class RowBuilder {
 public:
  static constexpr int64_t kChunkRows = 1 << 14;

  // Starts a row, and drops any earlier one that was not ended.
  void BeginRow(Place place) {
    place_ = place;
    entries_.clear();
    largest_mentioned_ = -1;
    skipped_entries_ = 0;
    weight_ = 1;
    is_held_out_ = false;
  }
  // Sets the row's weight in the loss and the metrics. Throws BadInput if it is negative.
  void SetWeight(double weight);
  void HoldOut() { is_held_out_ = true; }
  void Add(int32_t id, float value = 1) {
    // GCC inlines push_back only for a named value.
    const uint64_t entry = static_cast<uint64_t>(id) << 32 | std::bit_cast<uint32_t>(value);
    entries_.push_back(entry);
  }
  // Counts an id towards RowSummary::id_limit without storing it, as for a value of zero.
  void Mention(int32_t id) { largest_mentioned_ = std::max(largest_mentioned_, id); }
  // Counts an entry that is left out of the row, for a warning.
  void SkipEntry() { ++skipped_entries_; }
  // Adds a cell to kept().
  void Keep(std::string_view cell) {
    kept_bytes_ += sizeof(std::string) + kept_.emplace_back(cell).size();
  }
  // Sorts the row by id, and sums the values of one that is repeated.
  void Merge();
  void EndRow(int32_t label);
  void SkipRow(const std::string& cause);
  // Counts a remark for the log, such as a skipped comment, about line or row `number` of the
  // current row's file.
  void Note(Remark remark, int64_t number);
  void NoteOfThisRow(Remark remark) { Note(remark, place_.number); }

  // Both add to RowSummary::columns.
  void CountCategory(size_t column, bool is_known) {
    ++(is_known ? CountsOf(column).known : CountsOf(column).unknown);
  }
  void CountUnreadable(size_t column, std::string_view cell);

  int32_t NumberOfToken(const std::string& token);
  int32_t NumberOfLabel(const std::string& name) { return NumberOfLabel({name, place_}); }

  // What another builder's tokens and labels are numbered in this one.
  struct Renumbering {
    std::vector<int32_t> tokens;
    std::vector<int32_t> labels;
  };
  // Adds another builder's summary to this one's, moving its places on by `numbers_before`.
  Renumbering Absorb(const RowSummary& other, int64_t numbers_before);
  // Adds a row of a builder whose summary was absorbed.
  void Append(const Row& row, const Renumbering& numbers);
  // Adds a gap of a builder whose summary was absorbed.
  void AppendGap() { gaps_.push_back(size()); }

  int64_t size() const { return std::ssize(starts_) - 1; }
  bool is_full() const;
  const RowSummary& summary() const { return summary_; }
  // The positions of the rows that were skipped as bad or as totals: for each, the number of kept
  // rows before it in the chunk.
  const std::vector<int64_t>& gaps() const { return gaps_; }
  // The text of RowFormat::kept_columns for each of the chunk's rows and gaps, in the file's order.
  const std::vector<std::string>& kept() const { return kept_; }

  // The rows since ClearChunk, valid until the builder changes. Their summary has only
  // `weighted_rows`, and the checksum if that is asked for.
  Rows chunk(bool with_checksum = false) const;
  void ClearChunk();

 private:
  int32_t NumberOfLabel(const RowSummary::Label& label);
  RowSummary::ColumnCounts& CountsOf(size_t column) {
    if (column >= summary_.columns.size()) summary_.columns.resize(column + 1);
    return summary_.columns[column];
  }
  void RaiseIdLimit(int32_t id) {
    summary_.id_limit = std::max<int64_t>(summary_.id_limit, id + 1L);
  }

  Place place_;
  // The current row. Each entry has its id in the high half and its value's bits in the low half,
  // so that entries sort by id.
  std::vector<uint64_t> entries_;
  int32_t largest_mentioned_ = -1;
  int64_t skipped_entries_ = 0;
  float weight_ = 1;
  bool is_held_out_ = false;

  std::vector<int32_t> words_;
  std::vector<int64_t> starts_ = {0};
  std::vector<int64_t> gaps_;
  std::vector<std::string> kept_;
  size_t kept_bytes_ = 0;

  RowSummary summary_;
  std::unordered_map<std::string, int32_t> token_numbers_;
  std::unordered_map<std::string, int32_t> label_numbers_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_INGEST_ROW_BUILDER_H_
