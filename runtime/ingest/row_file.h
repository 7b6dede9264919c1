// A file of rows holds their records, the records' starts, the key, the summary and a trailer, in
// this machine's byte order. It is only ever a cache: one that does not open is built again.

#ifndef LOCKSTEP_RUNTIME_INGEST_ROW_FILE_H_
#define LOCKSTEP_RUNTIME_INGEST_ROW_FILE_H_

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "runtime/ingest/row_builder.h"
#include "runtime/io/checksum.h"

namespace lockstep {

class RowFileWriter {
 public:
  explicit RowFileWriter(std::filesystem::path path);

  int64_t size() const { return rows_; }

  // Moves the builder's chunk to the file.
  void Drain(RowBuilder& builder);
  // `key` names what the rows were made from. This adds the checksum to `summary`.
  void Finish(const std::string& key, RowSummary summary);

 private:
  void Write(std::ostream& file, std::string_view bytes) const;

  std::filesystem::path path_;
  std::ofstream file_;
  // A temporary file for the records' starts, which are written last and may not fit in memory.
  std::fstream starts_;
  int64_t rows_ = 0;
  int64_t words_ = 0;
  Checksum of_words_;
};

// Maps the file and verifies all of it. Null if it is absent or damaged, or has another key.
// `on_damage` is called if it is damaged.
std::shared_ptr<const Rows> OpenRowFile(const std::filesystem::path& path, const std::string& key,
                                        const std::function<void()>& on_damage = nullptr);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_INGEST_ROW_FILE_H_
