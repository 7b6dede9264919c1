#ifndef LOCKSTEP_RUNTIME_INGEST_TOKENS_H_
#define LOCKSTEP_RUNTIME_INGEST_TOKENS_H_

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace lockstep {

enum class TokenKind : uint8_t { kChar, kWord };

// Splits UTF-8 text, after composing its accents. Characters keep their case. Words are
// lower-cased runs of letters, digits, marks and "_", and any other visible character stands alone.
void ForEachToken(TokenKind kind, std::string_view text,
                  const std::function<void(const std::string&)>& visit);

// Numbers the tokens of a text model. A token's number is its row in the embedding.
class Vocabulary {
 public:
  // Stands for every token that is not listed. No text splits into it.
  static constexpr std::string_view kUnknown = "<unk>";
  static constexpr int32_t kUnknownRow = 0;

  explicit Vocabulary(const std::vector<std::string>& tokens = {});
  // Keeps the tokens counted at least `min_count` times: the commonest first, and ties by bytes.
  static Vocabulary OfCommonest(const std::vector<std::string>& tokens,
                                const std::vector<int64_t>& counts, int64_t min_count);

  const std::vector<std::string>& tokens() const { return tokens_; }
  int64_t size() const { return std::ssize(tokens_); }
  int32_t Find(const std::string& token) const;

 private:
  void Add(const std::string& token);

  std::vector<std::string> tokens_;
  std::unordered_map<std::string, int32_t> rows_;
};

// A vocabulary's part of RowFormat::recipe. Null stands for one that is still to be learnt.
std::string CacheKeyOf(const Vocabulary* vocabulary);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_INGEST_TOKENS_H_
