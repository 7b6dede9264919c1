#ifndef LOCKSTEP_RUNTIME_INGEST_TEXT_TOKENS_H_
#define LOCKSTEP_RUNTIME_INGEST_TEXT_TOKENS_H_

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace lockstep {

enum class TokenKind : uint8_t { kChar, kWord };

constexpr std::string_view kNotText =
    "the file seems to be UTF-16 or binary; save it as UTF-8 text, or set data.encoding = "
    "\"utf-16\"";

bool IsAscii(std::string_view text);
// With a NUL, or UTF-16's byte-order mark.
bool IsBinary(std::string_view text);
// And not binary.
bool IsUtf8(std::string_view text);
// Throws BadInput unless it is.
void RequireUtf8(std::string_view text);

// Unicode's NFC, so that an accent matches however a program stored it.
std::string ComposeAccents(std::string_view text);
// The same, and equal for texts that differ only in letter case.
std::string FoldCase(std::string_view text);

// Splits UTF-8 text, after composing its accents. Characters keep their case. Words are
// lower-cased runs of letters, digits, marks and "_", and any other visible character stands alone.
void ForEachToken(TokenKind kind, std::string_view text,
                  const std::function<void(const std::string&)>& visit);

// The tokens of an embedding's rows.
class Vocabulary {
 public:
  // No text splits into this token.
  static constexpr std::string_view kUnknown = "<unk>";
  static constexpr int32_t kUnknownRow = 0;

  explicit Vocabulary(const std::vector<std::string>& tokens = {});
  // Of the tokens counted at least `min_count` times, the commonest first and ties by their bytes.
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

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_INGEST_TEXT_TOKENS_H_
