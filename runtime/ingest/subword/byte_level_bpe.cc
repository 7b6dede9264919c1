// GPT-2's tokens. A pattern splits the text into words, each byte of a word starts as a token, and
// neighbours are then merged in the order of a list.

#include <algorithm>
#include <array>
#include <functional>
#include <queue>
#include <utility>

#include "absl/strings/str_split.h"
#include "nlohmann/json.hpp"
#include "ops/base/error.h"
#include "runtime/ingest/subword/pcre2_pattern.h"
#include "runtime/ingest/subword/subword_model.h"
#include "runtime/ingest/utf8.h"

namespace lockstep {
namespace {

// PCRE2's \s also takes U+180E, which is no longer white space.
constexpr std::string_view kWordsOfGpt2 =
    R"('(?:[stmd]|re|ve|ll)| ?\p{L}+| ?\p{N}+| ?[^\p{White_Space}\p{L}\p{N}]+)"
    R"(|\p{White_Space}+(?!\P{White_Space})|\p{White_Space}+)";

constexpr int32_t kNoToken = -1;

class ByteLevelBpe final : public SubwordModel {
 public:
  ByteLevelBpe(const nlohmann::json& model, const TokenIds& ids) {
    const auto id_of = [&](const std::string& token) {
      const auto found = ids.find(token);
      return found == ids.end() ? kNoToken : found->second;
    };
    const nlohmann::json unknown = model.value("unk_token", nlohmann::json());
    // The vocabulary spells a visible byte as its Latin-1 character, and the others from U+0100.
    int32_t stand_in = 0x100;
    for (int32_t byte = 0; byte < 0x100; ++byte) {
      const bool is_visible = (byte > ' ' && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
      const int32_t character = is_visible ? byte : stand_in++;
      byte_of_[character] = static_cast<char>(byte);
      std::string token;
      AppendCharacter(token, character);
      token_of_[byte] =
          id_of(ids.contains(token) || unknown.is_null() ? token : std::string(unknown));
    }
    for (int32_t rank = 0; const nlohmann::json& entry : model.at("merges")) {
      using Pair = std::pair<std::string, std::string>;
      const Pair pair = entry.is_string() ? Pair(absl::StrSplit(entry.get<std::string>(), ' '))
                                          : entry.get<Pair>();
      const std::pair parts(id_of(pair.first), id_of(pair.second));
      const int32_t merged = id_of(pair.first + pair.second);
      if (std::min({parts.first, parts.second, merged}) == kNoToken)
        throw BadInput("the vocabulary lacks a token of the merge ", Quoted(entry.dump()));
      merges_[parts] = {rank++, merged};
    }
  }

  void Encode(std::string_view text, std::vector<int32_t>& ids) const override {
    words_.ForEachMatch(text, [&](std::string_view word) { EncodeWord(word, ids); });
  }

  std::string Decode(std::string_view token) const override {
    std::string bytes;
    while (!token.empty()) {
      const auto found = byte_of_.find(TakeCharacter(token));
      if (found != byte_of_.end()) bytes += found->second;
    }
    return bytes;
  }

 private:
  struct Merge {
    int32_t rank;
    int32_t token;
  };
  // A token of a word, in a linked list. One that has been merged into the one before is kNoToken.
  struct Link {
    int32_t token;
    int32_t before;
    int32_t after;
  };

  // The queue keeps the time for a long word near its length.
  void EncodeWord(std::string_view word, std::vector<int32_t>& ids) const {
    std::vector<Link> links;
    for (const unsigned char byte : word) {
      const auto at = static_cast<int32_t>(links.size());
      if (token_of_[byte] != kNoToken) links.push_back({token_of_[byte], at - 1, at + 1});
    }
    const auto merge_at = [&](int32_t left) -> const Merge* {
      if (left < 0 || links[left].after == std::ssize(links)) return nullptr;
      const auto found = merges_.find(std::pair(links[left].token, links[links[left].after].token));
      return found == merges_.end() ? nullptr : &found->second;
    };
    using RankAndPlace = std::pair<int32_t, int32_t>;
    std::priority_queue<RankAndPlace, std::vector<RankAndPlace>, std::greater<>> queue;
    const auto offer = [&](int32_t left) {
      if (const Merge* const merge = merge_at(left)) queue.emplace(merge->rank, left);
    };
    for (int32_t left = 0; left < std::ssize(links); ++left) offer(left);
    while (!queue.empty()) {
      const auto [rank, left] = queue.top();
      queue.pop();
      const Merge* const merge = merge_at(left);
      if (merge == nullptr || merge->rank != rank) continue;
      Link& right = links[links[left].after];
      links[left].token = merge->token;
      links[left].after = right.after;
      right.token = kNoToken;
      if (right.after < std::ssize(links)) links[right.after].before = left;
      offer(links[left].before);
      offer(left);
    }
    for (const Link& link : links) {
      if (link.token != kNoToken) ids.push_back(link.token);
    }
  }

  const Pattern words_{kWordsOfGpt2};
  std::array<int32_t, 0x100> token_of_{};
  absl::flat_hash_map<int32_t, char> byte_of_;
  absl::flat_hash_map<std::pair<int32_t, int32_t>, Merge> merges_;
};

}  // namespace

std::unique_ptr<const SubwordModel> MakeByteLevelBpe(const nlohmann::json& model,
                                                     const TokenIds& ids) {
  return std::make_unique<ByteLevelBpe>(model, ids);
}

}  // namespace lockstep
