#include "runtime/ingest/kept_columns.h"

namespace lockstep {

KeptColumns::KeptColumns(const Names& kept, const std::vector<Column>& encoded)
    : first_kept_(encoded.size() - 1), columns_(encoded.begin(), encoded.end() - 1) {
  for (const std::string& name : kept)
    columns_.push_back({.name = name, .asked_by = "--keep", .is_kept = true});
  columns_.push_back(encoded.back());
}

const Cells* KeptColumns::ReadAndKeep(RowSource::Reader& reader, RowBuilder& rows) {
  const size_t gaps = rows.gaps().size();
  const Cells* cells = nullptr;
  try {
    cells = reader.Read(rows);
  } catch (const FileError&) {
    throw;
  } catch (const Error&) {
    Keep(reader.SkippedCells(), rows);
    throw;
  }
  if (cells == nullptr) {
    if (rows.gaps().size() > gaps) Keep(reader.SkippedCells(), rows);
    return nullptr;
  }
  Keep(cells, rows);
  encoded_cells_.assign(cells->data(), cells->data() + first_kept_);
  encoded_cells_.push_back(cells->back());
  return &encoded_cells_;
}

void KeptColumns::Keep(const Cells* cells, RowBuilder& rows) {
  for (size_t i = first_kept_; i + 1 < columns_.size(); ++i)
    rows.Keep(cells != nullptr ? TextOf((*cells)[i], buffer_) : "");
}

}  // namespace lockstep
