// The input is a tokenizer.json, and after a zero byte a text.

#include "runtime/ingest/subword/tokenizer.h"

#include "tests/fuzz/harness.h"

namespace lockstep {

void Fuzz(std::string_view input) {
  const size_t end = std::min(input.find('\0'), input.size());
  Attempt([&] {
    const Tokenizer tokenizer(input.substr(0, end), "tokenizer.json");
    std::vector<int64_t> ids;
    for (const auto& part :
         {tokenizer.prefix(), tokenizer.Encode(input.substr(std::min(end + 1, input.size()))),
          tokenizer.suffix()})
      ids.insert(ids.end(), part.begin(), part.end());
    // A model's table has `size` rows.
    for (const int64_t id : ids) Require(id >= 0 && id < tokenizer.size());
    tokenizer.Decode(ids);
  });
}

}  // namespace lockstep
