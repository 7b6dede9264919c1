#ifndef LOCKSTEP_RUNTIME_INGEST_UTF8_H_
#define LOCKSTEP_RUNTIME_INGEST_UTF8_H_

#include <cstdint>
#include <string>
#include <string_view>

namespace lockstep {

// The message for a file that IsBinary.
constexpr std::string_view kNotText =
    "the file seems to be UTF-16 or binary; save it as UTF-8 text, or set data.encoding = "
    "\"utf-16\"";

bool IsAscii(std::string_view text);
// Whether the text has a NUL, or starts with UTF-16's byte-order mark.
bool IsBinary(std::string_view text);
// Whether the text is valid UTF-8 and is not binary data.
bool IsUtf8(std::string_view text);
// Throws BadInput, which suggests data.encoding, unless IsUtf8.
void RequireUtf8(std::string_view text);

// Removes the first character from `text`, and returns it. Throws BadInput unless it is UTF-8.
int32_t TakeCharacter(std::string_view& text);
void AppendCharacter(std::string& text, int32_t character);
// `bytes`, with U+FFFD for each stretch of them that is not UTF-8.
std::string AsValidUtf8(const std::string& bytes);

// Whether a character has Unicode's property White_Space.
bool IsWhiteSpace(int32_t character);
// UTF-8 `text` without the white space at its end.
std::string_view WithoutEndingSpace(std::string_view text);

// Unicode's NFC, so that an accent matches however a program stored it.
std::string ComposeAccents(std::string_view text);
// Composes accents and folds the case, so texts that differ only in letter case become equal.
std::string FoldCase(std::string_view text);

// `text` without the spaces and control characters around it.
inline std::string_view Trimmed(std::string_view text) {
  const auto is_blank = [](char c) { return static_cast<unsigned char>(c) <= ' '; };
  while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_blank(text.back())) text.remove_suffix(1);
  return text;
}

// `text` in quotes for a message: shortened, and with control characters escaped.
std::string Quoted(std::string_view text);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_INGEST_UTF8_H_
