#include "runtime/ingest/subword/pcre2_pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "ops/base/error.h"

namespace lockstep {

Pattern::Pattern(std::string_view expression) {
  int error = 0;
  PCRE2_SIZE where = 0;
  code_ = {pcre2_compile(reinterpret_cast<PCRE2_SPTR>(expression.data()), expression.size(),
                         PCRE2_UTF | PCRE2_UCP, &error, &where, nullptr),
           pcre2_code_free};
  if (code_ == nullptr) throw Failure("PCRE2 failed to compile a pattern, with error ", error);
  // If this fails, PCRE2 interprets the pattern.
  pcre2_jit_compile(code_.get(), PCRE2_JIT_COMPLETE);
}

void Pattern::ForEachMatch(std::string_view text,
                           const std::function<void(std::string_view)>& visit) const {
  const std::unique_ptr<pcre2_match_data, void (*)(pcre2_match_data*)> match(
      pcre2_match_data_create(1, nullptr), pcre2_match_data_free);
  for (size_t at = 0; at < text.size();) {
    const int found = pcre2_match(code_.get(), reinterpret_cast<PCRE2_SPTR>(text.data()),
                                  text.size(), at, PCRE2_NO_UTF_CHECK, match.get(), nullptr);
    if (found == PCRE2_ERROR_NOMATCH) return;
    if (found < 0) throw Failure("PCRE2 failed to split a text, with error ", found);
    const PCRE2_SIZE* const bounds = pcre2_get_ovector_pointer(match.get());
    visit(text.substr(bounds[0], bounds[1] - bounds[0]));
    at = bounds[1];
  }
}

}  // namespace lockstep
