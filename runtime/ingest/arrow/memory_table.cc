#include "runtime/ingest/arrow/memory_table.h"

#include <cstring>
#include <deque>
#include <utility>
#include <vector>

namespace lockstep {
namespace {

// Some children of a batch, which stay the batch's own.
class ChosenColumns final : public ArrowTable::Batches {
 public:
  ChosenColumns(const ArrowArray& batch, const std::vector<int32_t>& columns) {
    for (const int32_t column : columns) children_.push_back(batch.children[column]);
    view_ = {
        .length = batch.length, .n_children = std::ssize(children_), .children = children_.data()};
  }

  const ArrowArray& Next() override { return view_; }

 private:
  std::vector<ArrowArray*> children_;
  ArrowArray view_{};
};

// Each batch is a row group.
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
      AddRowGroup({.rows = batch.length});
    }
  }

  std::unique_ptr<Batches> Read(size_t row_group, std::vector<int32_t> columns) const override {
    return std::make_unique<ChosenColumns>(batches_[row_group], columns);
  }

 private:
  ArrowSchema schema_{};
  std::deque<ArrowArray> batches_;
};

}  // namespace

std::shared_ptr<const ArrowTable> TableOfStream(const std::string& name, ArrowArrayStream& stream) {
  const auto table = std::make_shared<MemoryTable>(name);
  table->Drain(stream);
  return table;
}

}  // namespace lockstep
