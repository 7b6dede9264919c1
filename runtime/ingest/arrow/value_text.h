// Appends to `text` the values that a Cell has no type for, as a CSV file would have them.

#ifndef LOCKSTEP_RUNTIME_INGEST_ARROW_VALUE_TEXT_H_
#define LOCKSTEP_RUNTIME_INGEST_ARROW_VALUE_TEXT_H_

#include <cstdint>
#include <string>
#include <string_view>

namespace lockstep {

constexpr int64_t kSecondsInADay = 86400;

// "2022-01-31", from the days since 1970.
void AppendDate(int64_t days, std::string& text);
// "13:45:00", from the ticks since midnight. A fraction follows only if it is not zero.
void AppendTime(int64_t ticks, int64_t ticks_per_second, std::string& text);
// "2022-01-31 13:45:00", from the ticks since 1970.
void AppendTimestamp(int64_t ticks, int64_t ticks_per_second, std::string& text);

// "-12.50", from a little-endian integer of up to 32 bytes with `scale` digits after the point.
void AppendDecimal(std::string_view bytes, int scale, std::string& text);

void AppendHex(std::string_view bytes, std::string& text);
// Hex in groups of 8, 4, 4, 4 and 12 digits, from 16 bytes.
void AppendUuid(std::string_view bytes, std::string& text);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_INGEST_ARROW_VALUE_TEXT_H_
