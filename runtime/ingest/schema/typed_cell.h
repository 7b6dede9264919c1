#ifndef LOCKSTEP_RUNTIME_INGEST_SCHEMA_TYPED_CELL_H_
#define LOCKSTEP_RUNTIME_INGEST_SCHEMA_TYPED_CELL_H_

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "runtime/ingest/feature_encoder.h"

namespace lockstep {

constexpr uint64_t kFnvStart = 0xCBF29CE484222325;
constexpr uint64_t kFnvPrime = 0x100000001B3;

constexpr uint64_t Fnv1a(uint64_t hash, std::string_view bytes) {
  for (const unsigned char byte : bytes) hash = (hash ^ byte) * kFnvPrime;
  return hash;
}

// Undoes what programs do to a category's spelling: accents are composed, "7.0" is "7", and "TRUE"
// is "true". The result may be in `buffer`.
std::string_view PlainSpelling(std::string_view text, std::string& buffer);

// A value as a column lists it. Hashed columns store weights by these hashes, so they never change.
struct Category {
  std::string_view text;
  uint64_t hash = 0;
  // The hash of the text in folded case.
  uint64_t folded_hash = 0;
};
// The category with exactly this text.
Category CategoryNamed(std::string_view text);

enum class CellType : uint8_t {
  kEmpty,
  // A word for a missing value, such as "NA".
  kMissing,
  kWhole,
  kFraction,
  kInfinity,
  // Like "1,234", which is either of two numbers.
  kDoubtful,
  kDate,
  kWord
};
constexpr size_t kCellTypes = 8;

struct TypedCell {
  CellType type = CellType::kEmpty;
  // The value of kWhole, kFraction and kInfinity.
  double number = 0;
  Date date{};
  // Whether the text has one of kListSeparators.
  bool has_separator = false;
  // Unset for kEmpty, kFraction and kInfinity.
  Category category;
};

constexpr std::string_view kListSeparators = "|;,";

// Works out what cells hold. The summary of a column and its encoder both read through it, so they
// agree. Each result is valid until the next call.
class CellReader {
 public:
  explicit CellReader(const CellStyle& style) : style_(style) {}

  // Without `reads_dates`, a date is a word.
  const TypedCell& Read(const Cell& cell, bool reads_dates);
  // Reads a cell as empty, missing or a word, even if it is a number.
  const TypedCell& ReadAsWritten(const Cell& cell);
  const TypedCell& last() const { return typed_; }
  // Visits the items of a list, such as "a|b" or "['a', 'b']". Any of `separators` parts them.
  void ForEachItem(std::string_view list, std::string_view separators,
                   absl::FunctionRef<void(const Category&)> visit);
  // Visits a cell of data.indices: a whole number, a list of them, or none if it is missing. An
  // item that is no whole number from 0 to 2^63 - 1 comes with the index -1.
  void ForEachIndex(const Cell& cell,
                    absl::FunctionRef<void(int64_t index, std::string_view text)> visit);

 private:
  // These three set `typed_`.
  void SetInteger(int64_t integer);
  void SetNumber(double number);
  void SetText(std::string_view text, bool reads_dates);
  // Finishes SetText for text that may be more than a plain word.
  void Parse(std::string_view text, uint8_t classes, bool reads_dates);
  Category CategoryOf(std::string_view text);

  const CellStyle& style_;
  TypedCell typed_;
  std::array<char, 20> digits_{};
  std::string spelled_;
  std::string buffer_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_INGEST_SCHEMA_TYPED_CELL_H_
