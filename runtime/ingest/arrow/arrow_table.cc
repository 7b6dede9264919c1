#include "runtime/ingest/arrow/arrow_table.h"

namespace lockstep {

void ArrowTable::SetSchema(const ArrowSchema& schema) {
  schema_ = &schema;
  for (int64_t column = 0; column < schema.n_children; ++column) {
    const char* const given = SchemaOf(column).name;
    const std::string_view name = given != nullptr ? given : "";
    if (!IsUtf8(name)) throw FileError(path_, "the table is damaged: a column's name is not UTF-8");
    names_.emplace_back(name.starts_with("__index_level_") ? "" : Trimmed(name));
  }
}

void ArrowTable::AddRowGroup(LockstepRowGroup group) {
  row_groups_.push_back(group);
  starts_.push_back(starts_.back() + group.rows);
}

}  // namespace lockstep
