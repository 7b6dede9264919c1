// BERT's tokens. Words end at white space and at punctuation, and each is covered from its start by
// the longest pieces that the vocabulary has.

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "nlohmann/json.hpp"
#include "ops/base/error.h"
#include "runtime/ingest/subword/subword_model.h"
#include "runtime/ingest/utf8.h"
#include "utf8proc.h"

namespace lockstep {
namespace {

bool IsPunctuation(int32_t character) {
  return character < 0x80 ? absl::ascii_ispunct(static_cast<unsigned char>(character))
                          : utf8proc_category_string(character)[0] == 'P';
}

class WordPiece final : public SubwordModel {
 public:
  WordPiece(const nlohmann::json& model, TokenIds ids)
      : ids_(std::move(ids)),
        continuation_(model.value("continuing_subword_prefix", "##")),
        longest_word_(model.value("max_input_chars_per_word", 100)) {
    const std::string unknown = model.value("unk_token", "[UNK]");
    if (!ids_.contains(unknown)) throw BadInput("the vocabulary lacks ", Quoted(unknown));
    unknown_ = ids_.find(unknown)->second;
    for (const auto& [token, id] : ids_) longest_piece_ = std::max(longest_piece_, token.size());
  }

  void Encode(std::string_view text, std::vector<int32_t>& ids) const override {
    const char* word = text.begin();
    int64_t characters = 0;
    while (!text.empty()) {
      const char* const start = text.begin();
      const int32_t character = TakeCharacter(text);
      const bool is_space = IsWhiteSpace(character);
      if (!is_space && !IsPunctuation(character)) {
        ++characters;
        continue;
      }
      EncodeWord({word, start}, std::exchange(characters, 0), ids);
      word = text.begin();
      if (!is_space) EncodeWord({start, word}, 1, ids);
    }
    EncodeWord({word, text.begin()}, characters, ids);
  }

  std::string Decode(std::string_view token) const override {
    return absl::ConsumePrefix(&token, continuation_) ? std::string(token)
                                                      : absl::StrCat(" ", token);
  }

 private:
  void EncodeWord(std::string_view word, int64_t characters, std::vector<int32_t>& ids) const {
    if (characters > longest_word_) return ids.push_back(unknown_);
    const size_t before = ids.size();
    while (!word.empty()) {
      const std::string_view lead = ids.size() == before ? "" : std::string_view(continuation_);
      // No token ends inside a character, so a piece may be shortened by bytes.
      std::string piece = absl::StrCat(lead, word.substr(0, longest_piece_));
      while (piece.size() > lead.size() && !ids_.contains(piece)) piece.pop_back();
      if (piece.size() == lead.size()) {
        ids.resize(before);
        return ids.push_back(unknown_);
      }
      ids.push_back(ids_.find(piece)->second);
      word.remove_prefix(piece.size() - lead.size());
    }
  }

  const TokenIds ids_;
  const std::string continuation_;
  const int64_t longest_word_;
  int32_t unknown_ = 0;
  size_t longest_piece_ = 0;
};

}  // namespace

std::unique_ptr<const SubwordModel> MakeWordPiece(const nlohmann::json& model, TokenIds ids) {
  return std::make_unique<WordPiece>(model, std::move(ids));
}

}  // namespace lockstep
