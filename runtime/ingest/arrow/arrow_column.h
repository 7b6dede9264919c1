#ifndef LOCKSTEP_RUNTIME_INGEST_ARROW_ARROW_COLUMN_H_
#define LOCKSTEP_RUNTIME_INGEST_ARROW_ARROW_COLUMN_H_

#include <cstdint>
#include <cstring>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "arrow/c/abi.h"
#include "ops/base/range.h"
#include "runtime/ingest/cell.h"

namespace lockstep {

// Some rows of an array, which keeps the memory and must outlive the slice.
inline ArrowArray SliceOf(ArrowArray array, Range rows) {
  array.offset += rows.begin;
  array.length = rows.size();
  return array;
}

// Turns one column of Arrow's C data interface into cells, by the table in docs/parquet.md.
class ArrowColumn {
 public:
  explicit ArrowColumn(const ArrowSchema& schema);

  // Empty if the column can be read. Otherwise what it holds, such as "structs".
  const std::string& unsupported() const { return unsupported_; }

  // Moves on to the next batch. The memory of `array` must stay valid until the next call.
  void Bind(const ArrowArray& array, bool starts_row_group = true);

  // Sets `cell` to the value in a row of the batch. Its text is valid until the next call. Throws
  // BadInput for a string that is not UTF-8.
  void Read(int64_t row, Cell& cell) {
    if (indices_.empty()) return ReadValue(row, cell);
    // A dictionary seldom fits in the cache, so its offsets and then its bytes are fetched ahead.
    if (row + 4 < std::ssize(indices_)) {
      __builtin_prefetch(values_ + sizeof(int32_t) * indices_[row + 4]);
      __builtin_prefetch(bytes_ + ValueAt<int32_t>(indices_[row + 2]));
    }
    // Its null is an empty string, which reads the same and needs no branch.
    if (is_ascii_) {
      cell.emplace<std::string_view>(BytesAt(offset_ + indices_[row]));
    } else {
      ReadValue(indices_[row], cell);
    }
  }

  // Count visits the values in some rows of the batch. Those of a dictionary are only counted,
  // until FlushCounts visits each once, which it must before the row group ends.
  using CountedCell = absl::FunctionRef<void(const Cell&, int64_t count)>;
  void Count(Range rows, CountedCell visit);
  void FlushCounts(CountedCell visit);

 private:
  enum class Type : uint8_t {
    kNull,
    kBoolean,
    kInt8,
    kInt16,
    kInt32,
    kInt64,
    kUint8,
    kUint16,
    kUint32,
    kUint64,
    kFloat16,
    kFloat32,
    kFloat64,
    kString,
    kBinary,
    kFixedBinary,
    kUuid,
    kDecimal,
    kDate,
    kTime,
    kTimestamp,
    kDuration,
    kList
  };

  void ReadValue(int64_t position, Cell& cell);
  void ParseTemporal(std::string_view format);
  void ParseDecimal(std::string_view parameters);

  template <typename T>
  T ValueAt(int64_t index) const {
    T value;
    std::memcpy(&value, values_ + index * sizeof(T), sizeof(T));
    return value;
  }
  int64_t OffsetAt(int64_t index) const {
    return has_wide_offsets_ ? ValueAt<int64_t>(index) : ValueAt<int32_t>(index);
  }
  std::string_view FixedBytesAt(int64_t index) const { return {values_ + index * width_, width_}; }
  std::string_view BytesAt(int64_t index) const {
    return {bytes_ + OffsetAt(index), bytes_ + OffsetAt(index + 1)};
  }
  // The text of a value whose type a Cell lacks.
  std::string_view Spelled(int64_t index);
  void AppendItems(int64_t index);

  std::string name_;
  std::string unsupported_;
  Type type_ = Type::kNull;
  // The bytes in a value of a decimal, a fixed binary or a time.
  size_t width_ = 0;
  bool has_wide_offsets_ = false;
  int scale_ = 0;
  int64_t ticks_per_second_ = 1;
  std::unique_ptr<ArrowColumn> items_;

  // Empty unless the batch has a dictionary, which the members below then describe.
  std::span<const uint32_t> indices_;
  int64_t length_ = 0;
  std::vector<int64_t> counts_;

  // The batch. For strings, binaries and lists, `values_` holds offsets.
  int64_t offset_ = 0;
  const char* validity_ = nullptr;
  const char* values_ = nullptr;
  const char* bytes_ = nullptr;
  // Whether all of the batch's bytes are ASCII text, so that no cell needs a check of its own.
  bool is_ascii_ = false;
  std::string text_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_INGEST_ARROW_ARROW_COLUMN_H_
