#include "runtime/ingest/text/decoder.h"

#include <iconv.h>

#include <cerrno>
#include <cstdint>

#include "absl/strings/match.h"

namespace lockstep {

bool Decoder::Knows(const std::string& encoding) {
  // After a slash, iconv takes options that drop or replace text.
  if (absl::StrContains(encoding, '/')) return false;
  iconv_t converter = iconv_open("UTF-8", encoding.c_str());
  return reinterpret_cast<intptr_t>(converter) != -1 && iconv_close(converter) == 0;
}

Decoder::Decoder(const std::string& encoding)
    : converter_(iconv_open("UTF-8", encoding.c_str()),
                 [](void* converter) { return iconv_close(static_cast<iconv_t>(converter)); }) {}

bool Decoder::Decode(std::string_view bytes, std::string& text) {
  constexpr size_t kMostGrowth = 8;
  pending_ += bytes;
  char* input = pending_.data();
  size_t input_left = pending_.size();
  size_t room = kMostGrowth * (input_left + 1);
  text.resize(text.size() + room);
  char* output = text.data() + text.size() - room;
  const size_t result = iconv(static_cast<iconv_t>(converter_.get()),
                              bytes.empty() ? nullptr : &input, &input_left, &output, &room);
  const bool is_valid = bytes.empty() ? pending_.empty() : result != SIZE_MAX || errno == EINVAL;
  text.resize(text.size() - room);
  pending_.erase(0, pending_.size() - input_left);
  return is_valid;
}

}  // namespace lockstep
