#include "runtime/data/tokens.h"

#include <algorithm>
#include <cstdlib>
#include <limits>
#include <tuple>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "ops/engine/error.h"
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
  if (bytes < 0) throw BadInput("the text is not UTF-8; save it as UTF-8");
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

void RequireUtf8(std::string_view text) {
  if (absl::StrContains(text, '\0') || text.starts_with("\xFF\xFE") ||
      text.starts_with("\xFE\xFF")) {
    throw BadInput("the file seems to be UTF-16 or binary; save it as UTF-8 text");
  }
  while (!text.empty()) TakeCharacter(text);
}

std::optional<std::string_view> NextUtf8Line(LineReader& reader) {
  const std::optional<std::string_view> line = reader.Next();
  try {
    RequireUtf8(line.value_or(""));
  } catch (const Error& error) {
    throw BadInput(reader.Where(), ": ", error.what());
  }
  return line;
}

std::string ComposeAccents(std::string_view text) {
  return std::ranges::all_of(text, absl::ascii_isascii) ? std::string(text) : Composed(text, 0);
}

std::string FoldCase(std::string_view text) {
  return std::ranges::all_of(text, absl::ascii_isascii) ? absl::AsciiStrToLower(text)
                                                        : Composed(text, UTF8PROC_CASEFOLD);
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
  FindOrAdd(std::string(kUnknown));
  for (const std::string& token : tokens) FindOrAdd(token);
}

int32_t Vocabulary::Find(const std::string& token) const {
  const auto found = rows_.find(token);
  return found == rows_.end() ? kUnknownRow : found->second;
}

int32_t Vocabulary::FindOrAdd(const std::string& token) {
  if (size() == std::numeric_limits<int32_t>::max())
    throw BadInput("a vocabulary has at most 2^31 - 1 tokens");
  const auto [entry, is_new] = rows_.try_emplace(token, static_cast<int32_t>(size()));
  if (is_new) tokens_.push_back(token);
  return entry->second;
}

std::vector<int32_t> Vocabulary::Prune(const std::vector<int64_t>& counts, int64_t min_count) {
  std::vector<int32_t> kept;
  for (int32_t row = kUnknownRow + 1; row < size(); ++row) {
    if (counts[row] >= min_count) kept.push_back(row);
  }
  std::ranges::sort(kept, [&](int32_t a, int32_t b) {
    return std::tie(counts[b], tokens_[a]) < std::tie(counts[a], tokens_[b]);
  });
  Vocabulary pruned;
  std::vector<int32_t> new_rows(size(), kUnknownRow);
  for (const int32_t row : kept) new_rows[row] = pruned.FindOrAdd(tokens_[row]);
  *this = std::move(pruned);
  return new_rows;
}

}  // namespace lockstep
