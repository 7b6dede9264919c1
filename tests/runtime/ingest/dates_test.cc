#include "runtime/ingest/dates.h"

#include "tests/support/support.h"

namespace lockstep {
namespace {

// From GNU date: `date -u -d '2024-03-17' +%s`. It was a Sunday.
constexpr double kMidnight = 1710633600;
constexpr double kAfternoon = kMidnight + 13 * 3600 + 5 * 60;

double SecondsOf(std::string_view text, DayOrder order = DayOrder::kUnknown) {
  const std::optional<Date> date = ParseDate(text);
  return date.has_value() ? date->In(order) : -1;
}

TEST(DatesTest, EverySpellingOfADayGivesTheSameMoment) {
  for (const char* text :
       {"2024-03-17", "2024/3/17", "17.03.2024", "17/3/24", "3/17/2024", "17 Mar 2024", "17-MAR-24",
        "17Mar2024", "March 17, 2024", "Sunday, 17th of March 2024", "Mar. 17 2024",
        "2024-03-17 00:00:00", "3/17/2024 12:00 AM"})
    EXPECT_EQ(SecondsOf(text), kMidnight) << text;
  for (const double number : {20240317.0, kMidnight, kMidnight * 1e3, kMidnight * 1e9})
    EXPECT_EQ(TimeOfNumber(number), kMidnight) << number;
}

TEST(DatesTest, TimesHaveFractionsHalvesOfTheDayAndZones) {
  for (const char* text :
       {"2024-03-17T13:05:00Z", "2024-03-17 13:05", "2024-03-17 13:05:00.000 UTC",
        "3/17/24 1:05 PM", "2024-03-17T14:35:00+01:30", "17/Mar/2024:08:05:00 -0500",
        "Sun Mar 17 13:05:00 2024", "Sun, 17 Mar 2024 13:05:00 GMT", "March 17, 2024 at 1:05pm"})
    EXPECT_EQ(SecondsOf(text), kAfternoon) << text;
  EXPECT_EQ(SecondsOf("2024-03-17 13:05:00.25"), kAfternoon + 0.25);
  EXPECT_EQ(SecondsOf("13:05"), kAfternoon - kMidnight);
  EXPECT_EQ(SecondsOf("1969-12-31 23:00"), -3600);
}

TEST(DatesTest, TheOrderOfDayAndMonthCountsOnlyWhereItIsOpen) {
  EXPECT_EQ(SecondsOf("03/04/2024", DayOrder::kDayFirst), SecondsOf("2024-04-03"));
  EXPECT_EQ(SecondsOf("03/04/2024", DayOrder::kMonthFirst), SecondsOf("2024-03-04"));
  EXPECT_EQ(SecondsOf("03.04.2024", DayOrder::kMonthFirst), SecondsOf("2024-04-03"));
  EXPECT_EQ(SecondsOf("17/03/2024", DayOrder::kMonthFirst), kMidnight);
}

TEST(DatesTest, OtherTextIsNoDate) {
  for (const char* text :
       {"2023-02-29", "13/13/2024", "1.2.3", "10.0.0.1", "555-123-4567", "May", "25:00", "3:1",
        "12-34", "2024", "A1 2024", "1 2 3 4", ":", "2024-03-17 x"})
    EXPECT_FALSE(ParseDate(text).has_value()) << text;
}

TEST(DatesTest, PartsCountFromZero) {
  EXPECT_EQ(PartOfTime(kAfternoon, CalendarPart::kHour), 13);
  EXPECT_EQ(PartOfTime(kAfternoon, CalendarPart::kWeekday), 6);
  EXPECT_EQ(PartOfTime(kAfternoon, CalendarPart::kDay), 16);
  EXPECT_EQ(PartOfTime(kAfternoon, CalendarPart::kMonth), 2);
  EXPECT_EQ(PartOfTime(-1, CalendarPart::kDay), 30);
}

}  // namespace
}  // namespace lockstep
