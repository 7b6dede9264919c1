#include "runtime/ingest/row_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <mutex>
#include <optional>
#include <type_traits>
#include <utility>

#include "absl/crc/crc32c.h"
#include "runtime/ingest/archive.h"
#include "runtime/io/output_file.h"

namespace lockstep {
namespace {

struct Trailer {
  int64_t rows;
  int64_t words;
  int64_t notes_bytes;
  uint32_t body_checksum;
  // The checksum of the notes (the key and the summary) and of the fields above.
  uint32_t checksum;
};

size_t PaddedWords(int64_t words) { return words + words % 2; }

uint32_t ChecksumOf(std::string_view notes, const Trailer& trailer) {
  const std::string_view fields = BytesOf(std::span(&trailer, 1));
  return Checksum().Add(notes).Add(fields.substr(0, offsetof(Trailer, checksum))).value();
}

// The key and the summary are written and read by the same walk.
template <typename Archive>
void Walk(Archive& archive, std::string& key, RowSummary& summary) {
  archive.Text(key);
  summary.Walk(archive);
}

class MappedFile {
 public:
  // A file that is absent maps to no bytes.
  explicit MappedFile(const std::filesystem::path& path)
      : descriptor_(open(path.c_str(), O_RDONLY | O_CLOEXEC)), stamp_(StampOf(descriptor_)) {
    if (!stamp_.has_value() || stamp_->size == 0) return;
    void* const memory = mmap(nullptr, stamp_->size, PROT_READ, MAP_SHARED, descriptor_, 0);
    if (memory == MAP_FAILED) {
      const int code = errno;
      close(descriptor_);
      throw Failure(path.string(), ": cannot map: ", std::strerror(code));
    }
    bytes_ = {static_cast<const char*>(memory), static_cast<size_t>(stamp_->size)};
  }
  ~MappedFile() {
    if (!bytes_.empty()) munmap(const_cast<char*>(bytes_.data()), bytes_.size());
    if (descriptor_ >= 0) close(descriptor_);
  }
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;

  bool exists() const { return descriptor_ >= 0; }
  std::string_view bytes() const { return bytes_; }

  // The checksum of the first `size` bytes. Threads share the work.
  uint32_t ChecksumOfStart(size_t size) const {
    constexpr size_t kBlock = size_t{8} << 20;
    std::vector<uint32_t> blocks((size + kBlock - 1) / kBlock);
    const auto block = [&](size_t i) { return bytes_.substr(0, size).substr(i * kBlock, kBlock); };
#pragma omp parallel for schedule(dynamic) if (blocks.size() > 1)
    for (size_t i = 0; i < blocks.size(); ++i) {
      blocks[i] = Checksum().Add(block(i)).value();
      // The pages stay in the kernel's cache, and leave this process's resident memory.
      madvise(const_cast<char*>(block(i).data()), block(i).size(), MADV_DONTNEED);
    }
    absl::crc32c_t all{0};
    for (size_t i = 0; i < blocks.size(); ++i)
      all = absl::ConcatCrc32c(all, absl::crc32c_t{blocks[i]}, block(i).size());
    return static_cast<uint32_t>(all);
  }

  // Whether the first `size` bytes still have `checksum`. Reads them only if the file was written
  // to.
  bool StillHas(size_t size, uint32_t checksum) {
    const std::lock_guard lock(mutex_);
    const std::optional<FileStamp> now = StampOf(descriptor_);
    if (!now.has_value() || now == stamp_) return true;
    if (now->size != std::ssize(bytes_) || ChecksumOfStart(size) != checksum) return false;
    stamp_ = now;
    return true;
  }

 private:
  const int descriptor_;
  std::mutex mutex_;
  std::optional<FileStamp> stamp_;
  std::string_view bytes_;
};

}  // namespace

RowFileWriter::RowFileWriter(std::filesystem::path path)
    : path_(std::move(path)), file_(path_, std::ios::binary) {
  const std::string spill = path_.string() + ".starts";
  starts_.open(spill, std::ios::binary | std::ios::in | std::ios::out | std::ios::trunc);
  Write(starts_, BytesOf(std::span(&words_, 1)));
  std::filesystem::remove(spill);
}

void RowFileWriter::Drain(RowBuilder& builder) {
  const Rows chunk = builder.chunk();
  of_words_.Add(BytesOf(chunk.words()));
  Write(file_, BytesOf(chunk.words()));
  std::vector<int64_t> ends(chunk.starts().begin() + 1, chunk.starts().end());
  for (int64_t& end : ends) end += words_;
  Write(starts_, BytesOf(std::span(ends)));
  rows_ += chunk.size();
  words_ += std::ssize(chunk.words());
  builder.ClearChunk();
}

void RowFileWriter::Finish(const std::string& key, RowSummary summary) {
  Checksum checksum = of_words_;
  const auto add = [&](std::string_view bytes) {
    checksum.Add(bytes);
    Write(file_, bytes);
  };
  add(std::string(sizeof(int32_t) * (PaddedWords(words_) - words_), '\0'));
  std::string piece(size_t{1} << 16, '\0');
  for (starts_.seekg(0); starts_.read(piece.data(), std::ssize(piece)).gcount() > 0;)
    add(std::string_view(piece).substr(0, starts_.gcount()));
  if (!starts_.eof()) throw WriteError(path_);

  Trailer trailer{.rows = rows_, .words = words_, .body_checksum = checksum.value()};
  for (const std::string& token : summary.tokens) checksum.Add(token).Add("\n");
  for (const RowSummary::Label& label : summary.labels) checksum.Add(label.name).Add("\n");
  summary.checksum = checksum.value();
  ArchiveWriter notes;
  std::string stored_key = key;
  Walk(notes, stored_key, summary);
  trailer.notes_bytes = std::ssize(notes.bytes);
  trailer.checksum = ChecksumOf(notes.bytes, trailer);
  notes.Plain(trailer);
  Write(file_, notes.bytes);
  file_.close();
  if (!file_) throw WriteError(path_);
}

void RowFileWriter::Write(std::ostream& file, std::string_view bytes) const {
  if (!(file << bytes).flush()) throw WriteError(path_);
}

std::shared_ptr<const Rows> OpenRowFile(const std::filesystem::path& path, const std::string& key,
                                        const std::function<void()>& on_damage) {
  const auto file = std::make_shared<MappedFile>(path);
  if (!file->exists()) return nullptr;
  const auto damaged = [&] {
    if (on_damage) on_damage();
    return nullptr;
  };
  Trailer trailer{};
  const size_t size = file->bytes().size();
  if (size <= sizeof(trailer)) return damaged();
  const std::string_view bytes = file->bytes().substr(0, size - sizeof(trailer));
  std::memcpy(&trailer, bytes.data() + bytes.size(), sizeof(trailer));
  for (const int64_t count : {trailer.rows, trailer.words, trailer.notes_bytes}) {
    if (count < 0 || std::cmp_greater(count, size)) return damaged();
  }
  const size_t words_bytes = sizeof(int32_t) * PaddedWords(trailer.words);
  const size_t body_bytes = words_bytes + sizeof(int64_t) * (trailer.rows + 1);
  if (body_bytes + trailer.notes_bytes != bytes.size() ||
      ChecksumOf(bytes.substr(body_bytes), trailer) != trailer.checksum)
    return damaged();

  ArchiveReader notes{bytes.substr(body_bytes)};
  std::string stored_key;
  RowSummary summary;
  Walk(notes, stored_key, summary);
  if (!notes.is_whole || stored_key != key) return nullptr;
  if (file->ChecksumOfStart(body_bytes) != trailer.body_checksum) return damaged();
  return std::make_shared<Rows>(
      file, std::span(reinterpret_cast<const int32_t*>(bytes.data()), trailer.words),
      std::span(reinterpret_cast<const int64_t*>(bytes.data() + words_bytes), trailer.rows + 1),
      std::move(summary),
      [file, body_bytes, trailer] { return file->StillHas(body_bytes, trailer.body_checksum); });
}

}  // namespace lockstep
