#ifndef LOCKSTEP_RUNTIME_INGEST_CELL_H_
#define LOCKSTEP_RUNTIME_INGEST_CELL_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace lockstep {

// One value of a row: missing, a number, an integer or text. A source gives the type that its file
// stores. CSV has only text, which FeatureEncoder parses where it needs a number.
using Cell = std::variant<std::monostate, double, int64_t, std::string_view>;
using Cells = std::vector<Cell>;

// Writes a cell that is not text into `buffer`, as a CSV file would have it. NaN is missing, and
// missing is empty.
std::string_view Spell(const Cell& cell, std::string& buffer);

// The text of any cell. It is valid while the cell is, and until `buffer` changes.
inline std::string_view TextOf(const Cell& cell, std::string& buffer) {
  const auto* const text = std::get_if<std::string_view>(&cell);
  return text != nullptr ? *text : Spell(cell, buffer);
}

// The value of a number or an integer, if it is finite and float32 can hold it. Empty for text.
std::optional<double> FiniteValueOf(const Cell& cell);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_INGEST_CELL_H_
