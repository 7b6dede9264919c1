#ifndef LOCKSTEP_RUNTIME_INGEST_TEXT_DECODER_H_
#define LOCKSTEP_RUNTIME_INGEST_TEXT_DECODER_H_

#include <memory>
#include <string>
#include <string_view>

namespace lockstep {

// Converts a stream of text to UTF-8.
class Decoder {
 public:
  // Whether iconv can convert from an encoding of this name.
  static bool Knows(const std::string& encoding);

  // Requires Knows(encoding).
  explicit Decoder(const std::string& encoding);

  // Converts `bytes` and appends them to `text`. Stops and returns false at a byte that is not
  // valid in the encoding. Empty `bytes` end the stream.
  bool Decode(std::string_view bytes, std::string& text);

 private:
  std::unique_ptr<void, int (*)(void*)> converter_;
  // The first bytes of a character whose others are still to come.
  std::string pending_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_INGEST_TEXT_DECODER_H_
