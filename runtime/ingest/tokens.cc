#include "runtime/ingest/tokens.h"

#include <algorithm>
#include <tuple>

#include "absl/strings/match.h"
#include "ops/base/error.h"
#include "runtime/ingest/utf8.h"
#include "runtime/io/checksum.h"
#include "utf8proc.h"

namespace lockstep {
namespace {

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

std::string CacheKeyOf(const Vocabulary* vocabulary) {
  if (vocabulary == nullptr) return "new tokens";
  Checksum checksum;
  for (const std::string& token : vocabulary->tokens())
    checksum.Add(token).Add(std::string(1, '\0'));
  return absl::StrCat(vocabulary->size(), " tokens ", checksum.value());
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
