#ifndef LOCKSTEP_RUNTIME_INGEST_SUBWORD_PCRE2_PATTERN_H_
#define LOCKSTEP_RUNTIME_INGEST_SUBWORD_PCRE2_PATTERN_H_

#include <functional>
#include <memory>
#include <string_view>

struct pcre2_real_code_8;

namespace lockstep {

// A regular expression over UTF-8 text, with Unicode's properties. Threads may share it.
class Pattern {
 public:
  explicit Pattern(std::string_view expression);

  // Calls `visit` for each match in turn. `text` is valid UTF-8, and no match is empty.
  void ForEachMatch(std::string_view text,
                    const std::function<void(std::string_view)>& visit) const;

 private:
  std::shared_ptr<pcre2_real_code_8> code_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_INGEST_SUBWORD_PCRE2_PATTERN_H_
