// Numbers as programs and spreadsheets write them. Apart from ParseInfinity's, all are finite, and
// float32 can hold them.

#ifndef LOCKSTEP_RUNTIME_INGEST_NUMBERS_H_
#define LOCKSTEP_RUNTIME_INGEST_NUMBERS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "runtime/ingest/reader_version.h"

namespace lockstep {

enum class DecimalMark : uint8_t { kUnknown, kPoint, kComma, kEither };

// Parses a number written as in a program's source, such as "-1.5e3".
std::optional<double> ParsePlainNumber(std::string_view text);

// Like ParsePlainNumber, for a number at the start of `text`, which it removes.
std::optional<double> TakePlainNumber(std::string_view& text);

// Parses a number that may have a decimal comma, grouped thousands, a currency sign, "%" or an
// accountant's minus.
// `mark` decides what "1,234" and "1.234" are. If it is unknown, the first throws BadInput and the
// second has a point. If it may be either, both throw.
std::optional<double> ParseNumber(std::string_view text, DecimalMark mark);

// The only mark by which `text` is a number, if there is just one.
DecimalMark MarkShownBy(std::string_view text);

// Whether the text stands for a missing value: empty, "NA", "null" and the like.
bool IsMissing(std::string_view text, int reader_version = kReaderVersion);

// Parses "inf", "-Infinity" and the like.
std::optional<double> ParseInfinity(std::string_view text, int reader_version = kReaderVersion);

// Whether the text is like "007", which is a code and not a quantity.
inline bool HasLeadingZero(std::string_view text) {
  return text.size() > 1 && text[0] == '0' && text[1] >= '0' && text[1] <= '9';
}

// The shortest text that reads back as `number`, so 1 is "1".
std::string NameOfNumber(double number);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_INGEST_NUMBERS_H_
