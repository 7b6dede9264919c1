#include "runtime/ingest/subword/bert_normalizer.h"

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <utility>

#include "ops/base/error.h"
#include "runtime/ingest/utf8.h"
#include "utf8proc.h"

namespace lockstep {
namespace {

// These are the ranges of the tokenizers package, which starts extension E at 2B920, not 2B820.
bool IsIdeograph(int32_t character) {
  constexpr std::pair<int32_t, int32_t> kRanges[] = {
      {0x3400, 0x4DBF},   {0x4E00, 0x9FFF},   {0xF900, 0xFAFF},  {0x20000, 0x2A6DF},
      {0x2A700, 0x2B81F}, {0x2B920, 0x2CEAF}, {0x2F800, 0x2FA1F}};
  return std::ranges::any_of(kRanges, [&](const auto& range) {
    return character >= range.first && character <= range.second;
  });
}

bool IsDroppedAsControl(int32_t character) {
  if (character == '\t' || character == '\n' || character == '\r') return false;
  const utf8proc_category_t category = utf8proc_category(character);
  return category == UTF8PROC_CATEGORY_CC || category == UTF8PROC_CATEGORY_CF ||
         category == UTF8PROC_CATEGORY_CO || character == 0xFFFD;
}

// Unicode's NFD.
std::string Decomposed(const std::string& text) {
  utf8proc_uint8_t* result = nullptr;
  const utf8proc_ssize_t size = utf8proc_map(reinterpret_cast<const utf8proc_uint8_t*>(text.data()),
                                             std::ssize(text), &result, UTF8PROC_DECOMPOSE);
  if (size < 0) throw BadInput(utf8proc_errmsg(size));
  const std::unique_ptr<utf8proc_uint8_t, void (*)(void*)> owner(result, std::free);
  return {reinterpret_cast<const char*>(result), static_cast<size_t>(size)};
}

}  // namespace

std::string BertNormalizer::operator()(std::string_view text) const {
  std::string spaced;
  while (!text.empty()) {
    const int32_t character = TakeCharacter(text);
    if (cleans && IsDroppedAsControl(character)) continue;
    const bool stands_apart = parts_ideographs && IsIdeograph(character);
    if (stands_apart) spaced += ' ';
    AppendCharacter(spaced, cleans && IsWhiteSpace(character) ? ' ' : character);
    if (stands_apart) spaced += ' ';
  }
  if (strips_accents && !IsAscii(spaced)) spaced = Decomposed(spaced);
  std::string normalized;
  for (std::string_view rest = spaced; !rest.empty();) {
    const int32_t character = TakeCharacter(rest);
    if (strips_accents && utf8proc_category(character) == UTF8PROC_CATEGORY_MN) continue;
    AppendCharacter(normalized, lowers_case ? utf8proc_tolower(character) : character);
    // This is the one letter whose lower case is two characters.
    if (lowers_case && character == U'İ') AppendCharacter(normalized, 0x307);
  }
  return normalized;
}

}  // namespace lockstep
