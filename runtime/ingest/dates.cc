#include "runtime/ingest/dates.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <span>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"

namespace lockstep {
namespace {

constexpr double kSecondsInADay = 86400;
constexpr std::string_view kMonths[] = {"january",   "february", "march",    "april",
                                        "may",       "june",     "july",     "august",
                                        "september", "october",  "november", "december"};
constexpr std::string_view kWeekdays[] = {"monday", "tuesday",  "wednesday", "thursday",
                                          "friday", "saturday", "sunday"};

// A run of digits, or a month's name, which has 0 digits.
struct DateField {
  int value = 0;
  int digits = 0;
};

struct DateFields {
  std::array<DateField, 3> fields;
  size_t count = 0;
  bool has_dots = false;
};

DateField TakeField(std::string_view& text, int most_digits) {
  DateField field;
  for (; field.digits < most_digits && !text.empty() && absl::ascii_isdigit(text[0]);
       text.remove_prefix(1), ++field.digits)
    field.value = 10 * field.value + (text[0] - '0');
  return field;
}

bool TakeWord(std::string_view& text, std::string_view word) {
  const std::string_view rest = absl::StripLeadingAsciiWhitespace(text);
  if (!absl::StartsWithIgnoreCase(rest, word)) return false;
  text = rest.substr(word.size());
  return true;
}

// The position, from 1, of the name that `word` abbreviates, or 0.
int NumberOfName(std::span<const std::string_view> names, std::string_view word) {
  const auto found = std::ranges::find_if(names, [&](std::string_view name) {
    return word.size() >= 3 && absl::StartsWithIgnoreCase(name, word);
  });
  return found == names.end() ? 0 : static_cast<int>(found - names.begin()) + 1;
}

// Takes a time such as "1:05:30.25 PM +01:00" from the start of `text`. Gives its seconds in UTC.
std::optional<double> TakeClock(std::string_view& text) {
  int hour = TakeField(text, 2).value;
  text.remove_prefix(1);
  const DateField minute = TakeField(text, 2);
  const DateField second = absl::ConsumePrefix(&text, ":") ? TakeField(text, 2) : DateField{0, 2};
  if (hour > 24 || minute.digits != 2 || minute.value > 59 || second.digits != 2 ||
      second.value > 60)
    return std::nullopt;
  double fraction = 0;
  if (text.size() > 1 && (text[0] == '.' || text[0] == ',') && absl::ascii_isdigit(text[1])) {
    text.remove_prefix(1);
    const DateField digits = TakeField(text, 9);
    fraction = digits.value / std::pow(10, digits.digits);
  }
  int offset = 0;
  if (!text.empty()) {
    absl::ConsumePrefix(&text, "\u202F");
    if (TakeWord(text, "am")) hour %= 12;
    if (TakeWord(text, "pm")) hour = hour % 12 + 12;
    for (const std::string_view utc : {"z", "utc", "gmt"}) TakeWord(text, utc);
    if (const int sign = TakeWord(text, "+") ? 1 : TakeWord(text, "-") ? -1 : 0; sign != 0) {
      offset = 60 * TakeField(text, 2).value;
      absl::ConsumePrefix(&text, ":");
      offset = sign * (offset + TakeField(text, 2).value);
    }
  }
  return 60 * (60 * hour + minute.value - offset) + second.value + fraction;
}

// Adds the numbers and the month's name in `text`. False if it holds something that no date has.
bool AddFields(std::string_view text, DateFields& date) {
  while (!text.empty()) {
    DateField field;
    if (absl::ascii_isdigit(text[0])) {
      field = TakeField(text, 5);
    } else if (absl::ascii_isalpha(text[0])) {
      const std::string_view word(text.begin(),
                                  std::ranges::find_if_not(text, absl::ascii_isalpha));
      text.remove_prefix(word.size());
      constexpr std::string_view kFillers[] = {"T", "at", "of", "st", "nd", "rd", "th"};
      if (std::ranges::count(kFillers, word) > 0 || NumberOfName(kWeekdays, word) > 0) continue;
      field.value = NumberOfName(kMonths, word);
      if (field.value == 0) return false;
    } else {
      if (!absl::StrContains("-/., ", text[0])) return false;
      date.has_dots = date.has_dots || text[0] == '.';
      text.remove_prefix(1);
      continue;
    }
    if (date.count == date.fields.size() || field.digits == 3 || field.digits > 4) return false;
    date.fields[date.count++] = field;
  }
  return true;
}

// NaN if there is no such day.
double StartOfDay(DateField year, DateField month, DateField day) {
  if (year.digits < 2 || month.digits > 2 || day.digits == 0 || day.digits > 2) return NAN;
  const std::chrono::year_month_day date = std::chrono::year(year.value) / month.value / day.value;
  if (!date.ok()) return NAN;
  return kSecondsInADay *
         static_cast<double>(std::chrono::sys_days(date).time_since_epoch().count());
}

Date DayOf(const DateFields& date, int latest_year) {
  const auto& [a, b, last] = date.fields;
  const DateField c = last.digits == 2 && a.digits != 4
                          ? DateField{latest_year - (latest_year - last.value) % 100, 4}
                          : last;
  const auto only = [](double seconds) { return Date{seconds, seconds}; };
  constexpr DateField kFirst{1, 1};
  // A month, as in "2024-03" and "Mar 2024". With a dot, it would be a number.
  if (date.count == 2 && !date.has_dots && a.digits == 4) return only(StartOfDay(a, b, kFirst));
  if (date.count == 2 && !date.has_dots && b.digits == 4) return only(StartOfDay(b, a, kFirst));
  if (date.count < 3) return only(NAN);
  if (a.digits == 4) return only(StartOfDay(a, b, c));
  if (a.digits == 0) return only(StartOfDay(c, a, b));
  const Date both{StartOfDay(c, b, a), StartOfDay(c, a, b)};
  // The countries that write dots put the day first.
  return b.digits == 0 || (date.has_dots && !std::isnan(both.day_first)) ? only(both.day_first)
                                                                         : both;
}

// Where the hour of a time such as "1:05" starts. A web server's log has a colon after the year
// too.
size_t FindClock(std::string_view text) {
  for (size_t colon = text.find(':'); colon != text.npos; colon = text.find(':', colon + 1)) {
    size_t start = colon;
    while (start > 0 && absl::ascii_isdigit(text[start - 1])) --start;
    if (colon - start == 1 || colon - start == 2) return start;
  }
  return text.npos;
}

}  // namespace

DayOrder Date::shown_order() const {
  if (std::isnan(day_first)) return DayOrder::kMonthFirst;
  return std::isnan(month_first) ? DayOrder::kDayFirst : DayOrder::kUnknown;
}

double Date::In(DayOrder order) const {
  if (!is_ambiguous()) order = shown_order();
  return order == DayOrder::kMonthFirst ? month_first : day_first;
}

std::optional<Date> ParseDate(std::string_view text, int latest_year) {
  constexpr size_t kLongestDate = 64;
  if (text.size() > kLongestDate) return std::nullopt;
  const size_t start = FindClock(text);
  DateFields fields;
  if (!AddFields(absl::StripSuffix(text.substr(0, start), ":"), fields)) return std::nullopt;
  double clock = 0;
  if (start != text.npos) {
    text.remove_prefix(start);
    const std::optional<double> seconds = TakeClock(text);
    if (!seconds.has_value() || !AddFields(text, fields)) return std::nullopt;
    if (fields.count == 0) return Date{*seconds, *seconds};
    clock = *seconds;
  }
  const Date day = DayOf(fields, latest_year);
  if (std::isnan(day.day_first) && std::isnan(day.month_first)) return std::nullopt;
  return Date{day.day_first + clock, day.month_first + clock};
}

std::optional<double> TimeOfNumber(double number) {
  if (number >= 1e7 && number < 1e8) {
    const int digits = static_cast<int>(number);
    const double day = StartOfDay({digits / 10000, 4}, {digits / 100 % 100, 2}, {digits % 100, 2});
    return std::isnan(day) ? std::nullopt : std::optional(day);
  }
  // Smaller numbers are more likely years or a spreadsheet's days than moments before 1973.
  if (!(number >= 1e8 && number < 1e20)) return std::nullopt;
  while (number >= 1e11) number /= 1000;
  return number;
}

int PartOfTime(double seconds, CalendarPart part) {
  namespace chrono = std::chrono;
  const double days = std::floor(seconds / kSecondsInADay);
  const chrono::sys_days day(chrono::days(static_cast<int64_t>(days)));
  switch (part) {
    case CalendarPart::kHour:
      return std::min(static_cast<int>((seconds - days * kSecondsInADay) / 3600), 23);
    case CalendarPart::kWeekday:
      return static_cast<int>(chrono::weekday(day).iso_encoding()) - 1;
    case CalendarPart::kDay:
      return static_cast<int>(unsigned{chrono::year_month_day(day).day()}) - 1;
    case CalendarPart::kMonth:
      return static_cast<int>(unsigned{chrono::year_month_day(day).month()}) - 1;
  }
  return 0;
}

}  // namespace lockstep
