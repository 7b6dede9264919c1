#include "runtime/ingest/cell.h"

#include <array>
#include <charconv>
#include <cmath>
#include <limits>

#include "runtime/ingest/numbers.h"

namespace lockstep {

std::string_view Spell(const Cell& cell, std::string& buffer) {
  if (const auto* const integer = std::get_if<int64_t>(&cell)) {
    std::array<char, 20> digits{};
    return buffer.assign(digits.data(), std::to_chars(digits.begin(), digits.end(), *integer).ptr);
  }
  const auto* const number = std::get_if<double>(&cell);
  if (number == nullptr || std::isnan(*number)) return "";
  return buffer = NameOfNumber(*number);
}

std::optional<double> FiniteValueOf(const Cell& cell) {
  if (const auto* const integer = std::get_if<int64_t>(&cell)) return static_cast<double>(*integer);
  const auto* const number = std::get_if<double>(&cell);
  const bool fits = number != nullptr && std::abs(*number) <= std::numeric_limits<float>::max();
  return fits ? std::optional(*number) : std::nullopt;
}

}  // namespace lockstep
