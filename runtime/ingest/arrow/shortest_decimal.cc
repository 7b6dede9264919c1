#include "runtime/ingest/arrow/shortest_decimal.h"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <vector>

namespace lockstep {
namespace {

// A double holds each exactly, so one division by it rounds as parsing a decimal does.
constexpr std::array kPowersOfTen = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                     1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                     1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};

// Rounds a number from 0 to 2^52, ties to even, with no call to the C library.
double NearestWhole(double value) { return (value + 0x1p52) - 0x1p52; }

double ThroughText(float value) {
  std::array<char, 32> text{};
  double number = 0;
  std::from_chars(text.data(),
                  std::to_chars(text.begin(), text.end(), value, std::chars_format::scientific).ptr,
                  number);
  return number;
}

double SearchFloat16(uint16_t bits) {
  const auto half = std::bit_cast<_Float16>(bits);
  const double value = half;
  for (int places = -4; std::isfinite(value) && places <= 12; ++places) {
    const double power = kPowersOfTen[std::abs(places)];
    const double nearest = NearestWhole(places < 0 ? value / power : value * power);
    // At a power of two, the numbers that round to it reach twice as far above it as below.
    for (const double digits : {nearest, nearest + 1}) {
      const double number = places < 0 ? digits * power : digits / power;
      if (static_cast<_Float16>(number) == half) return number;
    }
  }
  return value;
}

}  // namespace

double ShortestDecimalOf(float value) {
  const float size = std::abs(value);
  if (!std::isfinite(value) || value == 0) return value;
  if (size >= 0x1p-24F && size < 0x1p24F) {
    // Start at no more than six digits. A shorter decimal would be found there, with zeros added.
    const int exponent = static_cast<int>(std::bit_cast<uint32_t>(size) >> 23) - 127;
    const int first = std::max(0, 5 - (((exponent + 1) * 1233) >> 12));
    for (size_t places = first; places < kPowersOfTen.size(); ++places) {
      const double number = NearestWhole(size * kPowersOfTen[places]) / kPowersOfTen[places];
      if (static_cast<float>(number) == size) return std::copysign(number, value);
    }
  }
  return ThroughText(value);
}

double ShortestDecimalOfFloat16(uint16_t bits) {
  constexpr uint16_t kSign = 0x8000;
  static const auto* const sizes = [] {
    auto* const table = new std::vector<double>(kSign);
    for (uint16_t i = 0; i < kSign; ++i) (*table)[i] = SearchFloat16(i);
    return table;
  }();
  return bits < kSign ? (*sizes)[bits] : -(*sizes)[bits - kSign];
}

}  // namespace lockstep
