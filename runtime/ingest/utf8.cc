#include "runtime/ingest/utf8.h"

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <cstring>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "nlohmann/json.hpp"
#include "ops/base/error.h"
#include "utf8proc.h"

namespace lockstep {
namespace {

const utf8proc_uint8_t* Utf8Bytes(std::string_view text) {
  return reinterpret_cast<const utf8proc_uint8_t*>(text.data());
}

std::string Composed(std::string_view text, int more_options) {
  utf8proc_uint8_t* composed = nullptr;
  const utf8proc_ssize_t bytes = utf8proc_map(
      Utf8Bytes(text), std::ssize(text), &composed,
      static_cast<utf8proc_option_t>(UTF8PROC_STABLE | UTF8PROC_COMPOSE | more_options));
  if (bytes < 0) throw BadInput("cannot read the text: ", utf8proc_errmsg(bytes));
  std::string result(reinterpret_cast<const char*>(composed), bytes);
  std::free(composed);
  return result;
}

}  // namespace

bool IsAscii(std::string_view text) {
  uint64_t bits = 0;
  for (uint64_t word = 0; text.size() >= sizeof(word); text.remove_prefix(sizeof(word))) {
    std::memcpy(&word, text.data(), sizeof(word));
    bits |= word;
  }
  for (const unsigned char c : text) bits |= c;
  return (bits & 0x8080808080808080) == 0;
}

bool IsBinary(std::string_view text) {
  return absl::StrContains(text, '\0') || text.starts_with("\xFF\xFE") ||
         text.starts_with("\xFE\xFF");
}

bool IsUtf8(std::string_view text) {
  if (IsBinary(text)) return false;
  if (IsAscii(text)) return true;
  for (int32_t character = 0; !text.empty();) {
    const utf8proc_ssize_t bytes = utf8proc_iterate(Utf8Bytes(text), std::ssize(text), &character);
    if (bytes < 0) return false;
    text.remove_prefix(bytes);
  }
  return true;
}

void RequireUtf8(std::string_view text) {
  if (IsUtf8(text)) return;
  if (IsBinary(text)) throw BadInput(kNotText);
  throw BadInput(
      "the text is not UTF-8; name its encoding, as in data.encoding = \"windows-1252\"");
}

int32_t TakeCharacter(std::string_view& text) {
  int32_t character = 0;
  const utf8proc_ssize_t bytes = utf8proc_iterate(
      reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &character);
  if (bytes < 0) throw BadInput("the text is not UTF-8");
  text.remove_prefix(bytes);
  return character;
}

void AppendCharacter(std::string& text, int32_t character) {
  utf8proc_uint8_t bytes[4];
  text.append(reinterpret_cast<const char*>(bytes), utf8proc_encode_char(character, bytes));
}

std::string AsValidUtf8(const std::string& bytes) {
  using Json = nlohmann::json;
  return Json::parse(Json(bytes).dump(-1, ' ', false, Json::error_handler_t::replace));
}

bool IsWhiteSpace(int32_t character) {
  return (character >= '\t' && character <= '\r') || character == 0x85 ||
         utf8proc_category_string(character)[0] == 'Z';
}

std::string_view WithoutEndingSpace(std::string_view text) {
  while (!text.empty()) {
    size_t start = text.size() - 1;
    while (start > 0 && (text[start] & 0xC0) == 0x80) --start;
    if (std::string_view last = text.substr(start); !IsWhiteSpace(TakeCharacter(last))) break;
    text = text.substr(0, start);
  }
  return text;
}

std::string ComposeAccents(std::string_view text) {
  return IsAscii(text) ? std::string(text) : Composed(text, 0);
}

std::string FoldCase(std::string_view text) {
  return IsAscii(text) ? absl::AsciiStrToLower(text) : Composed(text, UTF8PROC_CASEFOLD);
}

std::string Quoted(std::string_view text) {
  constexpr int kMostCharacters = 40;
  std::string quoted = "\"";
  for (int shown = 0; shown < kMostCharacters && !text.empty(); ++shown) {
    int32_t character = 0;
    const utf8proc_ssize_t bytes = utf8proc_iterate(Utf8Bytes(text), std::ssize(text), &character);
    const std::string_view one = text.substr(0, std::max<utf8proc_ssize_t>(bytes, 1));
    const bool is_visible = bytes > 1 && utf8proc_category_string(character)[0] != 'C';
    quoted += is_visible ? std::string(one) : absl::CHexEscape(one);
    text.remove_prefix(one.size());
  }
  return quoted + (text.empty() ? "\"" : "...\"");
}

}  // namespace lockstep
