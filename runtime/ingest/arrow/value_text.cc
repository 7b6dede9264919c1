#include "runtime/ingest/arrow/value_text.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <chrono>
#include <cstring>
#include <utility>

namespace lockstep {
namespace {

// The quotient rounded down, and a remainder that is never negative.
std::pair<int64_t, int64_t> FloorDivide(int64_t value, int64_t divisor) {
  const int64_t rest = value % divisor;
  return {value / divisor - (rest < 0 ? 1 : 0), rest < 0 ? rest + divisor : rest};
}

void AppendPadded(uint64_t value, int64_t width, std::string& text) {
  std::array<char, 20> digits{};
  const int64_t size = std::to_chars(digits.begin(), digits.end(), value).ptr - digits.data();
  if (size < width) text.append(width - size, '0');
  text.append(digits.data(), size);
}

// Appends a mark and a number below 100.
void AppendField(char mark, int64_t value, std::string& text) {
  text += mark;
  text += static_cast<char>('0' + value / 10);
  text += static_cast<char>('0' + value % 10);
}

// An unsigned integer, with its least significant word first.
using LongInteger = std::array<uint64_t, 4>;

void AppendLongInteger(LongInteger words, std::string& text) {
  constexpr uint64_t kChunk = 10'000'000'000'000'000'000U;
  constexpr int kChunkDigits = 19;
  if ((words[1] | words[2] | words[3]) == 0) return AppendPadded(words[0], 1, text);
  unsigned __int128 rest = 0;
  for (size_t i = words.size(); i-- > 0;) {
    rest = rest << 64 | words[i];
    words[i] = static_cast<uint64_t>(rest / kChunk);
    rest %= kChunk;
  }
  AppendLongInteger(words, text);
  AppendPadded(static_cast<uint64_t>(rest), kChunkDigits, text);
}

}  // namespace

void AppendDate(int64_t days, std::string& text) {
  // The calendar repeats every 400 years, and std::chrono's years have only 16 bits.
  constexpr int64_t kDaysIn400Years = 146097;
  const auto [cycles, rest] = FloorDivide(days, kDaysIn400Years);
  const std::chrono::year_month_day date{std::chrono::sys_days(std::chrono::days(rest))};
  const int64_t year = static_cast<int>(date.year()) + 400 * cycles;
  if (year < 0) text += '-';
  AppendPadded(std::abs(year), 4, text);
  AppendField('-', static_cast<unsigned>(date.month()), text);
  AppendField('-', static_cast<unsigned>(date.day()), text);
}

void AppendTime(int64_t ticks, int64_t ticks_per_second, std::string& text) {
  const auto [seconds, fraction] = FloorDivide(ticks, ticks_per_second);
  const auto [hours, rest] = FloorDivide(seconds, 3600);
  if (hours < 0) text += '-';
  AppendPadded(std::abs(hours), 2, text);
  AppendField(':', rest / 60, text);
  AppendField(':', rest % 60, text);
  if (fraction == 0) return;
  text += '.';
  AppendPadded(fraction * (1'000'000'000 / ticks_per_second), 9, text);
  text.erase(text.find_last_not_of('0') + 1);
}

void AppendTimestamp(int64_t ticks, int64_t ticks_per_second, std::string& text) {
  const auto [days, rest] = FloorDivide(ticks, ticks_per_second * kSecondsInADay);
  AppendDate(days, text);
  text += ' ';
  AppendTime(rest, ticks_per_second, text);
}

void AppendDecimal(std::string_view bytes, int scale, std::string& text) {
  const bool is_negative = (bytes.back() & 0x80) != 0;
  LongInteger words{};
  words.fill(is_negative ? ~uint64_t{0} : 0);
  std::memcpy(words.data(), bytes.data(), bytes.size());
  if (is_negative) {
    text += '-';
    bool carries = true;
    for (uint64_t& word : words) {
      word = ~word + (carries ? 1 : 0);
      carries = carries && word == 0;
    }
  }
  const size_t start = text.size();
  AppendLongInteger(words, text);
  if (scale == 0) return;
  const size_t digits = text.size() - start;
  if (std::cmp_less_equal(digits, scale)) text.insert(start, scale + 1 - digits, '0');
  text.insert(text.size() - scale, 1, '.');
}

void AppendHex(std::string_view bytes, std::string& text) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  for (const unsigned char byte : bytes) {
    text += kDigits[byte >> 4];
    text += kDigits[byte & 15];
  }
}

void AppendUuid(std::string_view bytes, std::string& text) {
  for (const size_t size : {4, 2, 2, 2}) {
    AppendHex(bytes.substr(0, size), text);
    text += '-';
    bytes.remove_prefix(size);
  }
  AppendHex(bytes, text);
}

}  // namespace lockstep
