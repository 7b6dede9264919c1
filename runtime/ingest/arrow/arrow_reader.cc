#include "runtime/ingest/arrow/arrow_reader.h"

#include <algorithm>
#include <utility>

namespace lockstep {

ArrowPieceReader::ArrowPieceReader(std::shared_ptr<const ArrowTable> file, const Names& names,
                                   const RowSource::Piece& piece,
                                   const std::vector<Column>& columns, Unsupported unsupported)
    : file_(std::move(file)),
      position_(piece.begin),
      end_(std::min(piece.end, file_->starts().back())),
      cells_(columns.size()) {
  Partition partition = file_->partition();
  folder_values_ = std::move(partition.values);
  try {
    const Positions in_file = FindColumns(names, columns);
    const Positions in_folders = FindColumns(partition.keys, columns);
    for (size_t i = 0; i < columns.size(); ++i) {
      if (const std::optional<size_t> place = in_file[i]; place && !names[*place].empty()) {
        ArrowColumn column(file_->SchemaOf(*place));
        if (column.unsupported().empty()) {
          decoders_.push_back({std::move(column), i, *place});
        } else if (unsupported == Unsupported::kIsAnError) {
          throw BadInput("the column ", Quoted(names[*place]), " holds ", column.unsupported(),
                         ", which Lockstep does not read; data.ignore leaves a column out");
        }
      } else if (const std::optional<size_t> folder = in_folders[i]) {
        if (!folder_values_[*folder].empty()) cells_[i] = folder_values_[*folder];
      } else if (columns[i].required) {
        throw MissingColumn(names, columns[i]);
      }
    }
  } catch (const Error& error) {
    throw FileError(file_->path(), error.what());
  }
  // So far, `child` is the column's position in the file.
  std::ranges::sort(decoders_, {}, &Decoder::child);
  for (Decoder& decoder : decoders_) {
    const auto place = static_cast<int32_t>(decoder.child);
    if (decoded_columns_.empty() || decoded_columns_.back() != place)
      decoded_columns_.push_back(place);
    decoder.child = decoded_columns_.size() - 1;
  }
}

int64_t ArrowPieceReader::bytes_read() const {
  const double share = static_cast<double>(position_.offset) /
                       static_cast<double>(std::max<int64_t>(file_->starts().back(), 1));
  return static_cast<int64_t>(share * static_cast<double>(file_->bytes()));
}

const Cells& ArrowPieceReader::Next() {
  if (position_.offset >= batch_end_ && !decoders_.empty()) FetchBatch();
  const int64_t row = position_.offset++ - batch_begin_;
  ++position_.number;
  for (Decoder& decoder : decoders_) decoder.column.Read(row, cells_[decoder.cell]);
  return cells_;
}

const Cells* ArrowPieceReader::SkippedCells() {
  for (Decoder& decoder : decoders_) {
    try {
      decoder.column.Read(position_.offset - 1 - batch_begin_, cells_[decoder.cell]);
    } catch (const Error&) {
      cells_[decoder.cell] = std::monostate();
    }
  }
  return &cells_;
}

int64_t ArrowPieceReader::CountCells(CountedCell visit) {
  if (decoders_.empty()) return 0;
  const int64_t begin = position_.offset;
  const auto of = [&](const Decoder& decoder) {
    return [&](const Cell& cell, int64_t count) { visit(decoder.cell, cell, count); };
  };
  do {
    if (position_.offset >= batch_end_) FetchBatch();
    const int64_t end = std::min(batch_end_, end_);
    for (Decoder& decoder : decoders_)
      decoder.column.Count({position_.offset - batch_begin_, end - batch_begin_}, of(decoder));
    position_.offset = end;
  } while (position_.offset < std::min(group_end_, end_));

  const int64_t rows = position_.offset - begin;
  position_.number += rows;
  std::vector<bool> is_decoded(cells_.size());
  for (Decoder& decoder : decoders_) {
    decoder.column.FlushCounts(of(decoder));
    is_decoded[decoder.cell] = true;
  }
  for (size_t i = 0; i < cells_.size(); ++i) {
    if (!is_decoded[i]) visit(i, cells_[i], rows);
  }
  return rows;
}

void ArrowPieceReader::FetchBatch() {
  bool starts_group = batches_ == nullptr || position_.offset >= group_end_;
  if (starts_group) {
    const std::vector<int64_t>& starts = file_->starts();
    const size_t group = std::ranges::upper_bound(starts, position_.offset) - starts.begin() - 1;
    batches_ = file_->Read(group, decoded_columns_);
    batch_end_ = starts[group];
    group_end_ = starts[group + 1];
  }
  while (batch_end_ <= position_.offset) {
    const ArrowArray& batch = batches_->Next();
    batch_begin_ = std::exchange(batch_end_, batch_end_ + batch.length);
    for (Decoder& decoder : decoders_)
      decoder.column.Bind(*batch.children[decoder.child], starts_group);
    starts_group = false;
  }
}

}  // namespace lockstep
