#ifndef LOCKSTEP_RUNTIME_INGEST_SUBWORD_ADDED_TOKENS_H_
#define LOCKSTEP_RUNTIME_INGEST_SUBWORD_ADDED_TOKENS_H_

#include <array>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace lockstep {

// Tokens such as <|endoftext|>, which are found in a text before it is split into words.
class AddedTokens {
 public:
  struct Token {
    std::string text;
    int32_t id;
    // Whether the token takes in the white space before it, and that after it.
    bool strips_left;
    bool strips_right;
  };

  void Add(Token token);

  // Appends the id of each of these tokens in `text`, and calls `between` for the rest, in order.
  // Of tokens that start at one place, the longest counts.
  void Split(std::string_view text, std::vector<int32_t>& ids,
             const std::function<void(std::string_view)>& between) const;

 private:
  // By their first byte, with the longest first.
  std::array<std::vector<Token>, 0x100> tokens_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_INGEST_SUBWORD_ADDED_TOKENS_H_
