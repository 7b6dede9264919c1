#include "runtime/ingest/numbers.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <limits>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "fast_float/fast_float.h"
#include "ops/base/error.h"
#include "runtime/ingest/utf8.h"

namespace lockstep {
namespace {

using Words = std::initializer_list<std::string_view>;

std::optional<double> TakeWith(char mark, std::string_view& text) {
  const fast_float::parse_options options(
      fast_float::chars_format::general | fast_float::chars_format::allow_leading_plus, mark);
  double value = 0;
  const auto [end, error] =
      fast_float::from_chars_advanced(text.data(), text.data() + text.size(), value, options);
  text.remove_prefix(end - text.data());
  const bool fits = std::abs(value) <= std::numeric_limits<float>::max();
  return error != std::errc::invalid_argument && fits ? std::optional(value) : std::nullopt;
}

std::optional<double> ParseWith(char mark, std::string_view text) {
  const std::optional<double> value = TakeWith(mark, text);
  return text.empty() ? value : std::nullopt;
}

bool ConsumeAny(std::string_view& text, Words prefixes) {
  return std::ranges::any_of(prefixes, [&](auto one) { return absl::ConsumePrefix(&text, one); });
}

bool IsAnyOf(std::string_view text, Words spellings) {
  return std::ranges::any_of(spellings, [&](std::string_view spelling) {
    return text.size() == spelling.size() && absl::EqualsIgnoreCase(text, spelling);
  });
}

std::string_view TakeDigits(std::string_view& text) {
  const std::string_view digits(text.begin(), std::ranges::find_if_not(text, absl::ascii_isdigit));
  text.remove_prefix(digits.size());
  return digits;
}

// Parses a number such as "-$1,234.50" or "12,5 %".
std::optional<double> ParseFormatted(char mark, std::string_view text) {
  const auto take_currency = [&] { return ConsumeAny(text, {"$", "€", "£", "¥", "₹"}); };
  const auto take_space = [&] { return ConsumeAny(text, {" ", "\u00A0", "\u202F"}); };
  const bool is_bracketed = text.starts_with('(') && text.ends_with(')');
  if (is_bracketed) text = text.substr(1, text.size() - 2);
  std::string plain =
      is_bracketed || ConsumeAny(text, {"-", "−"}) || absl::ConsumeSuffix(&text, "-") ? "-" : "";
  if (take_currency()) take_space();
  const std::string_view lead = TakeDigits(text);
  if (lead.empty()) return std::nullopt;
  plain += lead;
  for (std::string_view before = text; lead.size() <= 3 && lead[0] != '0'; before = text) {
    const bool is_gap = take_space() || ConsumeAny(text, {mark == '.' ? "," : ".", "'", "’"});
    const std::string_view group = TakeDigits(text);
    if (!is_gap || group.size() != 3) {
      text = before;
      break;
    }
    plain += group;
  }
  if (ConsumeAny(text, {{&mark, 1}})) absl::StrAppend(&plain, ".", TakeDigits(text));
  take_space();
  if (ConsumeAny(text, {"%"})) plain += "e-2";
  take_currency();
  return text.empty() ? ParseWith('.', plain) : std::nullopt;
}

std::optional<double> ParseAs(char mark, std::string_view text) {
  const std::optional<double> plain = ParseWith(mark, text);
  // Ids and words are common in a sample, and no formatted number has a letter.
  if (plain.has_value() || std::ranges::any_of(text, absl::ascii_isalpha)) return plain;
  return ParseFormatted(mark, text);
}

}  // namespace

std::optional<double> ParsePlainNumber(std::string_view text) { return ParseWith('.', text); }

std::optional<double> TakePlainNumber(std::string_view& text) { return TakeWith('.', text); }

std::optional<double> ParseNumber(std::string_view text, DecimalMark mark) {
  const bool has_comma = mark == DecimalMark::kComma;
  const std::optional<double> plain = ParseWith(has_comma ? ',' : '.', text);
  if (plain.has_value() && (mark != DecimalMark::kEither || !absl::StrContains(text, '.')))
    return plain;
  const std::optional<double> by_point = ParseAs('.', text);
  const std::optional<double> by_comma = ParseAs(',', text);
  if (!by_point.has_value() || (has_comma && by_comma.has_value())) return by_comma;
  const bool is_in_doubt = mark == DecimalMark::kEither ||
                           (mark == DecimalMark::kUnknown && absl::StrContains(text, ','));
  if (is_in_doubt && by_comma.has_value() && by_comma != by_point) {
    throw BadInput(Quoted(text), " may be ", NameOfNumber(*by_comma), " or ",
                   NameOfNumber(*by_point), "; set data.decimal to \",\" or \".\"");
  }
  return by_point;
}

DecimalMark MarkShownBy(std::string_view text) {
  if (std::ranges::none_of(text, [](char c) { return c == '.' || c == ','; }))
    return DecimalMark::kUnknown;
  const bool by_point = ParseAs('.', text).has_value();
  if (by_point == ParseAs(',', text).has_value()) return DecimalMark::kUnknown;
  return by_point ? DecimalMark::kPoint : DecimalMark::kComma;
}

bool IsMissing(std::string_view text, int reader_version) {
  if (IsAnyOf(text, {"", "na", "n/a", "#n/a", "nan", "null", "none", "\\n", "?", "-"})) return true;
  if (reader_version < 2) return false;
  if (IsAnyOf(text, {"<na>", "#na", "#n/a n/a"})) return true;
  // C libraries print a NaN with its sign, and Microsoft's with its kind too.
  ConsumeAny(text, {"-", "+"});
  return IsAnyOf(text,
                 {"nan", "nan(ind)", "nan(snan)", "1.#ind", "1.#ind00", "1.#qnan", "1.#qnan0"});
}

std::optional<double> ParseInfinity(std::string_view text, int reader_version) {
  const bool is_negative = ConsumeAny(text, {"-", "−"});
  if (!is_negative) ConsumeAny(text, {"+"});
  if (reader_version < 2 || !IsAnyOf(text, {"inf", "infinity", "∞", "1.#inf", "1.#inf00"}))
    return std::nullopt;
  return is_negative ? -INFINITY : INFINITY;
}

std::string NameOfNumber(double number) {
  if (std::abs(number) <= 0x1p53 && std::trunc(number) == number)
    return absl::StrCat(static_cast<int64_t>(number));
  std::array<char, 32> text{};
  return {text.data(), std::to_chars(text.begin(), text.end(), number).ptr};
}

}  // namespace lockstep
