#include "runtime/io/json_nesting.h"

#include <cstdint>

#include "ops/base/error.h"

namespace lockstep {

void RequireShallowJson(std::string_view text) {
  constexpr int64_t kDeepest = 64;
  int64_t depth = 0;
  bool in_string = false;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '\\') ++i;
    if (c == '"') in_string = !in_string;
    if (in_string) continue;
    if (c == '[' || c == '{') ++depth;
    if (c == ']' || c == '}') --depth;
    if (depth > kDeepest) throw BadInput("the JSON is nested deeper than the limit of ", kDeepest);
  }
}

}  // namespace lockstep
