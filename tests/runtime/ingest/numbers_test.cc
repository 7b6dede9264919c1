#include "runtime/ingest/numbers.h"

#include <cmath>

#include "tests/support/support.h"

namespace lockstep {
namespace {

using enum DecimalMark;

TEST(NumbersTest, ANumberWithOneReadingNeedsNoMark) {
  for (const auto& [text, value] :
       std::vector<std::pair<std::string, double>>{{"1.5", 1.5},
                                                   {"1,5", 1.5},
                                                   {"-0,125", -0.125},
                                                   {"1,5E-3", 0.0015},
                                                   {"+7", 7},
                                                   {"1,234.5", 1234.5},
                                                   {"1.234,5", 1234.5},
                                                   {"1,234,567", 1234567},
                                                   {"1 234,5", 1234.5},
                                                   {"1\u202F234", 1234},
                                                   {"1'234.5", 1234.5},
                                                   {"−2", -2},
                                                   {"-$1,200.00", -1200},
                                                   {"12,5 €", 12.5},
                                                   {"12.5%", 0.125},
                                                   {"1234,567", 1234.567}}) {
    for (const DecimalMark mark : {kUnknown, kPoint, kComma})
      EXPECT_EQ(ParseNumber(text, mark), value) << text;
  }
}

TEST(NumbersTest, TheMarkSettlesThreeDigits) {
  EXPECT_EQ(ParseNumber("1,234", kPoint), 1234);
  EXPECT_EQ(ParseNumber("1,234", kComma), 1.234);
  EXPECT_EQ(ParseNumber("1.234", kComma), 1234);
  EXPECT_EQ(ParseNumber("1.234", kUnknown), 1.234);
  EXPECT_EQ(ErrorOf([] { ParseNumber("1,234", kUnknown); }),
            R"("1,234" may be 1.234 or 1234; set data.decimal to "," or ".")");
  EXPECT_EQ(MarkShownBy("1,234"), kUnknown);
  EXPECT_EQ(MarkShownBy("0,234"), kComma);
  EXPECT_EQ(MarkShownBy("1,234.0"), kPoint);
}

TEST(NumbersTest, OtherTextIsNoNumber) {
  for (const char* text : {"", "-", "1,2,3", "12,34.5", "1.2.3", "2024-01-02", "12:30", "0x1F",
                           "inf", "nan", "1e39", "5 kg", "1 2"})
    EXPECT_EQ(ParseNumber(text, kUnknown), std::nullopt) << text;
}

TEST(NumbersTest, MissingValuesAndInfinitiesAsProgramsPrintThem) {
  for (const char* text : {"<NA>", "-nan(ind)", "-nan", "+NaN", "1.#QNAN", "-1.#IND", "#NA"}) {
    EXPECT_TRUE(IsMissing(text)) << text;
    EXPECT_FALSE(IsMissing(text, /*reader_version=*/1)) << text;
  }
  for (const char* text : {"inf", "+Inf", "Infinity", "∞", "1.#INF"})
    EXPECT_EQ(ParseInfinity(text), INFINITY) << text;
  EXPECT_EQ(ParseInfinity("-inf"), -INFINITY);
  for (const char* text : {"info", "nanny", "+", "--inf"}) {
    EXPECT_FALSE(IsMissing(text)) << text;
    EXPECT_EQ(ParseInfinity(text), std::nullopt) << text;
  }
}

}  // namespace

}  // namespace lockstep
