#include "runtime/ingest/schema/typed_cell.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace lockstep {
namespace {

// The classes of a text's bytes. Most cells are told from these alone, without trying each parser.
constexpr uint8_t kDigit = 1;
constexpr uint8_t kExponent = 2;
constexpr uint8_t kLetter = 4;
constexpr uint8_t kUpper = 8;
constexpr uint8_t kPunctuation = 16;
constexpr uint8_t kSeparator = 32;
constexpr uint8_t kNotAscii = 64;

constexpr std::array<uint8_t, 256> kByteClasses = [] {
  std::array<uint8_t, 256> classes{};
  for (int c = 0; c < 256; ++c) {
    const int lower = c | 0x20;
    if (c >= 128) {
      classes[c] = kNotAscii;
    } else if (lower >= 'a' && lower <= 'z') {
      classes[c] = (lower == 'e' ? kExponent : kLetter) | (c == lower ? 0 : kUpper);
    } else {
      classes[c] = c >= '0' && c <= '9' ? kDigit : kPunctuation;
    }
  }
  for (const char separator : kListSeparators) classes[separator] |= kSeparator;
  return classes;
}();

struct ScannedText {
  uint64_t hash = kFnvStart;
  uint8_t classes = 0;
  // The text's value, if it is all digits and they are few enough.
  uint64_t whole = 0;

  explicit ScannedText(std::string_view text) {
    for (const unsigned char byte : text) {
      hash = (hash ^ byte) * kFnvPrime;
      classes |= kByteClasses[byte];
      whole = 10 * whole + byte - '0';
    }
  }
};

// Most counts are small, and spelling each one out would be slow.
struct SpelledInteger {
  std::array<char, 4> digits;
  uint32_t size;
  uint64_t hash;
};
constexpr std::array<SpelledInteger, 1024> kSmallIntegers = [] {
  std::array<SpelledInteger, 1024> all{};
  for (int number = 0; auto& [digits, size, hash] : all) {
    for (int place = 1000; place > 0; place /= 10) {
      if (number >= place || place == 1)
        digits[size++] = static_cast<char>('0' + number / place % 10);
    }
    hash = Fnv1a(kFnvStart, {digits.data(), size});
    ++number;
  }
  return all;
}();

// Longer categories are listed by their hash, which bounds a summary's memory.
constexpr size_t kLongestCategory = 200;

bool MayBeMissing(std::string_view text) {
  constexpr size_t kLongestSpelling = 10;
  return text.size() <= kLongestSpelling &&
         (absl::StrContains("nN#\\?-+<", text[0]) || text.starts_with("1.#"));
}

std::string_view Unquoted(std::string_view item) {
  item = Trimmed(item);
  while (!item.empty() && (item.front() == '\'' || item.front() == '"')) item.remove_prefix(1);
  while (!item.empty() && (item.back() == '\'' || item.back() == '"')) item.remove_suffix(1);
  return item;
}

bool IsBracketed(std::string_view text) {
  return (text.starts_with('[') && text.ends_with(']')) ||
         (text.starts_with('{') && text.ends_with('}'));
}

}  // namespace

std::string_view PlainSpelling(std::string_view text, std::string& buffer) {
  if (!IsAscii(text)) return buffer = ComposeAccents(text);
  // Spreadsheets, Python and JSON each spell booleans their own way.
  if (text == "TRUE" || text == "True") return "true";
  if (text == "FALSE" || text == "False") return "false";
  // pandas writes a column of whole numbers as "7.0" if any of its cells is empty.
  if (!text.ends_with(".0") && !text.ends_with(",0")) return text;
  const std::string_view whole = text.substr(0, text.size() - 2);
  return std::ranges::all_of(absl::StripPrefix(whole, "-"), absl::ascii_isdigit) ? whole : text;
}

Category CategoryNamed(std::string_view text) {
  const ScannedText scanned(text);
  Category category{text, scanned.hash, scanned.hash};
  if ((scanned.classes & kNotAscii) != 0) {
    category.folded_hash = Fnv1a(kFnvStart, FoldCase(text));
  } else if ((scanned.classes & kUpper) != 0) {
    category.folded_hash = kFnvStart;
    for (const unsigned char byte : text)
      category.folded_hash =
          (category.folded_hash ^ static_cast<unsigned char>(absl::ascii_tolower(byte))) *
          kFnvPrime;
  }
  return category;
}

Category CellReader::CategoryOf(std::string_view text) {
  text = PlainSpelling(text, buffer_);
  if (text.size() > kLongestCategory)
    text = buffer_ = absl::StrCat("#", absl::Hex(CategoryNamed(text).folded_hash));
  return CategoryNamed(text);
}

void CellReader::SetInteger(int64_t integer) {
  typed_.type = CellType::kWhole;
  typed_.number = static_cast<double>(integer);
  if (integer >= 0 && integer < std::ssize(kSmallIntegers)) {
    const auto& [digits, size, hash] = kSmallIntegers[integer];
    typed_.category = {{digits.data(), size}, hash, hash};
    return;
  }
  const std::string_view text(digits_.data(),
                              std::to_chars(digits_.begin(), digits_.end(), integer).ptr);
  const uint64_t hash = Fnv1a(kFnvStart, text);
  typed_.category = {text, hash, hash};
}

void CellReader::SetNumber(double number) {
  const bool is_small = std::abs(number) <= 0x1p53;
  if (is_small && static_cast<double>(static_cast<int64_t>(number)) == number)
    return SetInteger(static_cast<int64_t>(number));
  typed_.type = is_small ? CellType::kFraction : CellType::kWhole;
  typed_.number = number;
  typed_.category = is_small ? Category() : CategoryNamed(Spell(number, buffer_));
}

inline void CellReader::SetText(std::string_view text, bool reads_dates) {
  constexpr size_t kDigitsThatAlwaysFit = 18;
  if (text.empty()) {
    typed_.type = CellType::kEmpty;
    typed_.category = {};
    return;
  }
  const auto [hash, classes, whole] = ScannedText(text);
  typed_.category = {text, hash, hash};
  if (classes == kDigit && text.size() <= kDigitsThatAlwaysFit) {
    if (HasLeadingZero(text)) return SetInteger(static_cast<int64_t>(whole));
    typed_.type = CellType::kWhole;
    typed_.number = static_cast<double>(static_cast<int64_t>(whole));
    return;
  }
  typed_.type = CellType::kWord;
  // No number, date or word for a missing value is made of digits and small letters alone.
  if ((classes | kExponent) != (kDigit | kLetter | kExponent) || text.size() > kLongestCategory)
    Parse(text, classes, reads_dates);
}

void CellReader::Parse(std::string_view text, uint8_t classes, bool reads_dates) {
  typed_.has_separator = (classes & kSeparator) != 0 || IsBracketed(text);
  // The category of a long id keeps the digits that its number loses.
  if (int64_t whole = 0;
      classes == kDigit && std::from_chars(text.begin(), text.end(), whole).ec == std::errc())
    return SetInteger(whole);
  if ((classes & kDigit) != 0 && (classes & kLetter) == 0) {
    try {
      if (const std::optional<double> number = ParseNumber(text, style_.mark)) {
        SetNumber(*number);
        if (std::abs(*number) > 0x1p53 && (classes & kExponent) == 0)
          typed_.category = CategoryOf(text);
        return;
      }
    } catch (const Error&) {
      typed_.type = CellType::kDoubtful;
    }
  }
  if (MayBeMissing(text) && IsMissing(text)) {
    typed_.type = CellType::kMissing;
  } else if ((classes & (kDigit | kPunctuation)) != kDigit) {
    if (const std::optional<double> infinity = ParseInfinity(text)) {
      typed_ = {CellType::kInfinity, *infinity};
      return;
    }
    const bool may_be_date = reads_dates && (classes & kDigit) != 0;
    if (const std::optional<Date> date = may_be_date ? ParseDate(text) : std::nullopt) {
      typed_.type = CellType::kDate;
      typed_.date = *date;
    }
  }
  if ((classes & (kUpper | kNotAscii)) != 0 || text.size() > kLongestCategory)
    typed_.category = CategoryOf(text);
}

const TypedCell& CellReader::Read(const Cell& cell, bool reads_dates) {
  typed_.number = 0;
  typed_.has_separator = false;
  if (const auto* const text = std::get_if<std::string_view>(&cell)) {
    SetText(Trimmed(*text), reads_dates);
  } else if (const auto* const integer = std::get_if<int64_t>(&cell)) {
    SetInteger(*integer);
  } else if (std::holds_alternative<std::monostate>(cell)) {
    SetText("", reads_dates);
  } else if (const std::optional<double> number = FiniteValueOf(cell)) {
    SetNumber(*number);
  } else {
    SetText(Spell(cell, spelled_), reads_dates);
  }
  return typed_;
}

const TypedCell& CellReader::ReadAsWritten(const Cell& cell) {
  const std::string_view text = Trimmed(TextOf(cell, spelled_));
  if (text.empty()) return typed_ = {};
  return typed_ = {
             .type = MayBeMissing(text) && IsMissing(text) ? CellType::kMissing : CellType::kWord,
             .category = CategoryOf(text)};
}

void CellReader::ForEachItem(std::string_view list, std::string_view separators,
                             absl::FunctionRef<void(const Category&)> visit) {
  if (IsBracketed(list)) {
    list = list.substr(1, list.size() - 2);
    // NumPy prints an array with only spaces between its items.
    if (list.find_first_of(separators) == list.npos)
      separators = list.starts_with('\'') ? "'" : " \n";
  }
  for (std::string_view item : absl::StrSplit(list, absl::ByAnyChar(separators))) {
    item = Unquoted(item);
    if (item.empty()) continue;
    // An item reads as it would alone in a cell.
    while (HasLeadingZero(item) && std::ranges::all_of(item, absl::ascii_isdigit))
      item.remove_prefix(1);
    visit(CategoryOf(item));
  }
}

void CellReader::ForEachIndex(const Cell& cell,
                              absl::FunctionRef<void(int64_t, std::string_view)> visit) {
  const std::string_view text = Trimmed(TextOf(cell, spelled_));
  if (text.empty() || (MayBeMissing(text) && IsMissing(text))) return;
  ForEachItem(text, "|;, \n", [&](const Category& item) {
    int64_t index = -1;
    const auto [end, error] = std::from_chars(item.text.begin(), item.text.end(), index);
    visit(end == item.text.end() && error == std::errc() && index >= 0 ? index : -1, item.text);
  });
}

}  // namespace lockstep
