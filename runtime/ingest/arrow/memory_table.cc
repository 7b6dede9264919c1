#include "runtime/ingest/arrow/memory_table.h"
#include "runtime/ingest/arrow/arrow_column.h"

#include <algorithm>
#include <cstring>
#include <deque>
#include <utility>
#include <vector>

namespace lockstep {
namespace {

// Threads share a table by its row groups, so batches are cut into groups of this many rows.
constexpr int64_t kRowsInAGroup = 4096;

// Some rows of some columns of a batch, whose memory stays the batch's own.
class BatchView final : public ArrowTable::Batches {
 public:
  BatchView(const ArrowArray& batch, Range rows, const std::vector<int32_t>& columns) {
    for (const int32_t column : columns) columns_.push_back(SliceOf(*batch.children[column], rows));
    for (ArrowArray& column : columns_) children_.push_back(&column);
    view_ = {
        .length = rows.size(), .n_children = std::ssize(children_), .children = children_.data()};
  }

  const ArrowArray& Next() override { return view_; }

 private:
  std::vector<ArrowArray> columns_;
  std::vector<ArrowArray*> children_;
  ArrowArray view_{};
};

class MemoryTable final : public ArrowTable {
 public:
  explicit MemoryTable(const std::string& name) : ArrowTable(name) {}
  ~MemoryTable() override {
    for (ArrowArray& batch : batches_) ReleaseExported(batch);
    ReleaseExported(schema_);
  }

  void Drain(ArrowArrayStream& stream) {
    const auto check = [&](int code) {
      if (code == 0) return;
      const char* const cause = stream.get_last_error(&stream);
      throw FileError(path(), cause != nullptr ? cause : std::strerror(code));
    };
    check(stream.get_schema(&stream, &schema_));
    if (std::string_view(schema_.format) != "+s")
      throw FileError(path(), "this is a single column, and not a table");
    SetSchema(schema_);
    while (true) {
      ArrowArray& batch = batches_.emplace_back();
      check(stream.get_next(&stream, &batch));
      if (batch.release == nullptr) return;
      if (batch.offset != 0 || batch.null_count > 0 || batch.n_children != schema_.n_children)
        throw FileError(path(), "the stream does not hold record batches of its own schema");
      for (int64_t begin = 0; begin < batch.length; begin += kRowsInAGroup) {
        const Range rows{begin, std::min(begin + kRowsInAGroup, batch.length)};
        groups_.emplace_back(&batch, rows);
        AddRowGroup({.rows = rows.size()});
      }
    }
  }

  int64_t bytes() const override { return starts().back(); }

  std::unique_ptr<Batches> Read(size_t row_group, std::vector<int32_t> columns) const override {
    const auto& [batch, rows] = groups_[row_group];
    return std::make_unique<BatchView>(*batch, rows, columns);
  }

 private:
  ArrowSchema schema_{};
  std::deque<ArrowArray> batches_;
  std::vector<std::pair<const ArrowArray*, Range>> groups_;
};

}  // namespace

std::shared_ptr<const ArrowTable> TableOfStream(const std::string& name, ArrowArrayStream& stream) {
  const auto table = std::make_shared<MemoryTable>(name);
  table->Drain(stream);
  return table;
}

}  // namespace lockstep
