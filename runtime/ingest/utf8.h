#ifndef LOCKSTEP_RUNTIME_INGEST_UTF8_H_
#define LOCKSTEP_RUNTIME_INGEST_UTF8_H_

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
