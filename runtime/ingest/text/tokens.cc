#include "runtime/ingest/text/tokens.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <tuple>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "ops/base/error.h"
#include "utf8proc.h"

namespace lockstep {
namespace {

const utf8proc_uint8_t* BytesOf(std::string_view text) {
  return reinterpret_cast<const utf8proc_uint8_t*>(text.data());
}

// Removes the first character from `text`.
int32_t TakeCharacter(std::string_view& text) {
  int32_t character = 0;
  const utf8proc_ssize_t bytes = utf8proc_iterate(BytesOf(text), std::ssize(text), &character);
  if (bytes < 0) throw BadInput("the text is not UTF-8");
  text.remove_prefix(bytes);
  return character;
}

void AppendCharacter(std::string& text, int32_t character) {
  utf8proc_uint8_t bytes[4];
  text.append(reinterpret_cast<const char*>(bytes), utf8proc_encode_char(character, bytes));
}

std::string Composed(std::string_view text, int more_options) {
  utf8proc_uint8_t* composed = nullptr;
  const utf8proc_ssize_t bytes = utf8proc_map(
      BytesOf(text), std::ssize(text), &composed,
      static_cast<utf8proc_option_t>(UTF8PROC_STABLE | UTF8PROC_COMPOSE | more_options));
  if (bytes < 0) throw BadInput("cannot read the text: ", utf8proc_errmsg(bytes));
  std::string result(reinterpret_cast<const char*>(composed), bytes);
  std::free(composed);
  return result;
}

// Phones and word processors curl quotes as they are typed.
int32_t Uncurled(int32_t character) {
  if (character == U'‘' || character == U'’') return '\'';
  return character == U'“' || character == U'”' ? '"' : character;
}

void ForEachWord(std::string_view text, const std::function<void(const std::string&)>& visit) {
  std::string token;
  const auto end_token = [&] {
    if (!token.empty()) visit(token);
    token.clear();
  };
  while (!text.empty()) {
    const int32_t character = TakeCharacter(text);
    const std::string_view category = utf8proc_category_string(character);
    // Soft hyphens, joiners and direction marks cannot be seen, so they change nothing.
    if (category == "Cf") continue;
    if (absl::StrContains("LMN", category[0]) || character == '_') {
      AppendCharacter(token, utf8proc_tolower(character));
      continue;
    }
    end_token();
    if (category[0] != 'Z' && category != "Cc") AppendCharacter(token, Uncurled(character));
    end_token();
  }
  end_token();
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
    const utf8proc_ssize_t bytes = utf8proc_iterate(BytesOf(text), std::ssize(text), &character);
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

std::string ComposeAccents(std::string_view text) {
  return IsAscii(text) ? std::string(text) : Composed(text, 0);
}

std::string FoldCase(std::string_view text) {
  return IsAscii(text) ? absl::AsciiStrToLower(text) : Composed(text, UTF8PROC_CASEFOLD);
}

void ForEachToken(TokenKind kind, std::string_view text,
                  const std::function<void(const std::string&)>& visit) {
  const std::string composed = ComposeAccents(text);
  if (kind == TokenKind::kWord) return ForEachWord(composed, visit);
  for (std::string_view rest = composed; !rest.empty();) {
    std::string token;
    AppendCharacter(token, TakeCharacter(rest));
    visit(token);
  }
}

Vocabulary::Vocabulary(const std::vector<std::string>& tokens) {
  Add(std::string(kUnknown));
  for (const std::string& token : tokens) Add(token);
}

int32_t Vocabulary::Find(const std::string& token) const {
  const auto found = rows_.find(token);
  return found == rows_.end() ? kUnknownRow : found->second;
}

void Vocabulary::Add(const std::string& token) {
  if (rows_.try_emplace(token, static_cast<int32_t>(size())).second) tokens_.push_back(token);
}

Vocabulary Vocabulary::OfCommonest(const std::vector<std::string>& tokens,
                                   const std::vector<int64_t>& counts, int64_t min_count) {
  std::vector<size_t> kept;
  for (size_t i = 0; i < tokens.size(); ++i) {
    if (counts[i] >= min_count) kept.push_back(i);
  }
  std::ranges::sort(kept, [&](size_t a, size_t b) {
    return std::tie(counts[b], tokens[a]) < std::tie(counts[a], tokens[b]);
  });
  Vocabulary vocabulary;
  for (const size_t i : kept) vocabulary.Add(tokens[i]);
  return vocabulary;
}

}  // namespace lockstep
