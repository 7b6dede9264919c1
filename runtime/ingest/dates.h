// Dates and times as programs and spreadsheets write them.

#ifndef LOCKSTEP_RUNTIME_INGEST_DATES_H_
#define LOCKSTEP_RUNTIME_INGEST_DATES_H_

#include <cstdint>
#include <optional>
#include <string_view>

namespace lockstep {

// Which of its first two numbers is the day in a date such as 03/04/2024.
enum class DayOrder : uint8_t { kUnknown, kDayFirst, kMonthFirst };

// A moment, in seconds since the start of 1970. One that has a time zone is converted to UTC.
struct Date {
  // What the text means if its day comes first, and if its month does. NaN where that is no date.
  double day_first;
  double month_first;

  bool is_ambiguous() const { return day_first < month_first || day_first > month_first; }
  // The only order in which the text is a date, if there is just one.
  DayOrder shown_order() const;
  // `order` counts only if the date is ambiguous.
  double In(DayOrder order) const;
};

// Parses a date, a time of day or both, such as "2024-03-04T10:00Z", "4 Mar 2024" or "3/4/24 1:05
// PM". A time alone is on the first day of 1970. A year of two digits is in the century that
// ends with `latest_year`, by default as POSIX says.
std::optional<Date> ParseDate(std::string_view text, int latest_year = 2068);

// Reads a number as YYYYMMDD, or else as a Unix time, whose size tells its unit.
std::optional<double> TimeOfNumber(double number);

enum class CalendarPart : uint8_t { kHour, kWeekday, kDay, kMonth };
constexpr std::string_view kCalendarPartNames[] = {"hour", "weekday", "day", "month"};
constexpr int kCalendarPartSizes[] = {24, 7, 31, 12};

// A part of the moment `seconds`, counted from 0. Weeks start on Monday.
int PartOfTime(double seconds, CalendarPart part);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_INGEST_DATES_H_
