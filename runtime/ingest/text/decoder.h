#ifndef LOCKSTEP_RUNTIME_INGEST_TEXT_DECODER_H_
#define LOCKSTEP_RUNTIME_INGEST_TEXT_DECODER_H_

#include <memory>
#include <string>
#include <string_view>

namespace lockstep {

// Converts a stream of text to UTF-8.
class Decoder {
 public:
  static bool Knows(const std::string& encoding);

  // `encoding` is known.
  explicit Decoder(const std::string& encoding);

  // Appends to `text` up to the first byte that is not of the encoding, and returns whether there
  // was none. Empty `bytes` end the stream.
  bool Decode(std::string_view bytes, std::string& text);

 private:
  std::unique_ptr<void, int (*)(void*)> converter_;
  // The start of a character.
  std::string pending_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_INGEST_TEXT_DECODER_H_
