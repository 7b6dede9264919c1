#include "runtime/ingest/subword/added_tokens.h"

#include <algorithm>
#include <utility>

#include "runtime/ingest/utf8.h"

namespace lockstep {
namespace {

std::string_view WithoutLeadingSpace(std::string_view text) {
  for (std::string_view rest = text; !rest.empty() && IsWhiteSpace(TakeCharacter(rest));)
    text = rest;
  return text;
}

}  // namespace

void AddedTokens::Add(Token token) {
  if (token.text.empty()) return;
  std::vector<Token>& alike = tokens_[static_cast<unsigned char>(token.text.front())];
  const auto shorter = std::ranges::partition_point(
      alike, [&](const Token& other) { return other.text.size() >= token.text.size(); });
  alike.insert(shorter, std::move(token));
}

void AddedTokens::Split(std::string_view text, std::vector<int32_t>& ids,
                        const std::function<void(std::string_view)>& between) const {
  for (size_t at = 0; at < text.size();) {
    const std::vector<Token>& alike = tokens_[static_cast<unsigned char>(text[at])];
    const auto found = std::ranges::find_if(
        alike, [&](const Token& token) { return text.substr(at).starts_with(token.text); });
    if (found == alike.end()) {
      ++at;
      continue;
    }
    between(found->strips_left ? WithoutEndingSpace(text.substr(0, at)) : text.substr(0, at));
    ids.push_back(found->id);
    text.remove_prefix(std::exchange(at, 0) + found->text.size());
    if (found->strips_right) text = WithoutLeadingSpace(text);
  }
  between(text);
}

}  // namespace lockstep
