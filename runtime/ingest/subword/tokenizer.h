#ifndef LOCKSTEP_RUNTIME_INGEST_SUBWORD_TOKENIZER_H_
#define LOCKSTEP_RUNTIME_INGEST_SUBWORD_TOKENIZER_H_

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace lockstep::internal {
struct TokenizerParts;
}  // namespace lockstep::internal

namespace [[gnu::visibility("default")]] lockstep {

// The tokenizer of a Hugging Face tokenizer.json: BERT's WordPiece, or GPT-2's byte-level BPE. It
// never pads or cuts a text, whatever the file says. Copies share it, and so may threads.
class Tokenizer {
 public:
  // Both throw an Error that names any part of the file which is not supported.
  explicit Tokenizer(const std::filesystem::path& file);
  // `origin` is where messages say that `json` is from.
  Tokenizer(std::string_view json, std::string_view origin);

  // The ids of UTF-8 text, with no special tokens around them.
  std::vector<int32_t> Encode(std::string_view text) const;
  // The special tokens that the file puts before and after a text, such as [CLS] and [SEP].
  const std::vector<int32_t>& prefix() const;
  const std::vector<int32_t>& suffix() const;

  // The text that these tokens add to the one before them. Ids that have no token add nothing.
  std::string Decode(const std::vector<int64_t>& ids) const;

  // The largest id plus one.
  int64_t size() const;

 private:
  std::shared_ptr<const internal::TokenizerParts> parts_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_INGEST_SUBWORD_TOKENIZER_H_
