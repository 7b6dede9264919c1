// The words of a LibSVM or libffm line.

#ifndef LOCKSTEP_RUNTIME_INGEST_LIBSVM_WORDS_H_
#define LOCKSTEP_RUNTIME_INGEST_LIBSVM_WORDS_H_

#include <algorithm>
#include <string_view>

namespace lockstep::libsvm {

inline bool IsBlank(char c) { return c == ' ' || c == '\t'; }
inline bool IsDigit(char c) { return c >= '0' && c <= '9'; }

inline std::string_view WithoutComment(std::string_view line) {
  return line.substr(0, line.find('#'));
}

// Removes the next word from `text` and returns it; empty when there is none.
inline std::string_view TakeWord(std::string_view& text) {
  const char* begin = text.data();
  const char* const last = begin + text.size();
  while (begin != last && IsBlank(*begin)) ++begin;
  const char* end = begin;
  while (end != last && !IsBlank(*end)) ++end;
  text = {end, last};
  return {begin, end};
}

// The label of "label:weight", the index of "index:value", or the field of "field:index:value".
inline std::string_view BeforeColon(std::string_view word) {
  return word.substr(0, word.find(':'));
}

// Whether a word starts with digits and a colon, as an index or a field does.
inline bool StartsWithIndex(std::string_view word) {
  const std::string_view index = BeforeColon(word);
  return !index.empty() && index != word && std::ranges::all_of(index, IsDigit);
}

// Whether a word has the shape of libffm's "field:index:value".
inline bool HasField(std::string_view word) { return std::ranges::count(word, ':') == 2; }

}  // namespace lockstep::libsvm

#endif  // LOCKSTEP_RUNTIME_INGEST_LIBSVM_WORDS_H_
