// Writes and reads the structures that caches hold, in this machine's byte order. One function that
// walks a structure serves for both, given either kind of archive.

#ifndef LOCKSTEP_RUNTIME_INGEST_ARCHIVE_H_
#define LOCKSTEP_RUNTIME_INGEST_ARCHIVE_H_

#include <cstring>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/io/checksum.h"

namespace lockstep {

struct ArchiveWriter {
  template <typename T>
  void Plain(const T& value) {
    bytes += BytesOf(std::span(&value, 1));
  }
  void Text(const std::string& text) {
    Plain(text.size());
    bytes += text;
  }
  template <typename T>
  void Numbers(const std::vector<T>& numbers) {
    Plain(numbers.size() * sizeof(T));
    bytes += BytesOf(std::span(numbers));
  }
  template <typename T, typename Each>
  void List(std::vector<T>& items, const Each& each) {
    Plain(items.size());
    for (T& item : items) each(item);
  }

  std::string bytes;
};

struct ArchiveReader {
  template <typename T>
  void Plain(T& value) {
    is_whole = is_whole && bytes.size() >= sizeof(T);
    if (!is_whole) return;
    std::memcpy(static_cast<void*>(&value), bytes.data(), sizeof(T));
    bytes.remove_prefix(sizeof(T));
  }
  void Text(std::string& text) {
    const size_t count = Count();
    text = bytes.substr(0, count);
    bytes.remove_prefix(text.size());
  }
  template <typename T, typename Each>
  void List(std::vector<T>& items, const Each& each) {
    for (size_t count = Count(); is_whole && count > 0; --count) each(items.emplace_back());
  }
  template <typename T>
  void Numbers(std::vector<T>& numbers) {
    numbers.resize(Count() / sizeof(T));
    bytes.remove_prefix(
        bytes.copy(reinterpret_cast<char*>(numbers.data()), numbers.size() * sizeof(T)));
  }
  size_t Count() {
    size_t count = 0;
    Plain(count);
    is_whole = is_whole && count <= bytes.size();
    return is_whole ? count : 0;
  }

  std::string_view bytes;
  // False once the bytes have run out.
  bool is_whole = true;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_INGEST_ARCHIVE_H_
