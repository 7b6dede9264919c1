#include "runtime/job/named_rows.h"

#include <iterator>
#include <optional>
#include <type_traits>
#include <variant>

#include "absl/strings/str_join.h"

namespace lockstep {
namespace {

// Picks the cells that an encoder asks for out of one row after another.
class CellPicker {
 public:
  explicit CellPicker(const std::vector<Column>& columns)
      : columns_(columns), cells_(columns.size()) {}

  // The cells are valid while `row` is, and until the next call.
  const Cells& Pick(const NamedRow& row) {
    Names names;
    std::optional<ColumnFinder> in_any_case;
    for (size_t i = 0; i < columns_.size(); ++i) {
      const Column& column = columns_[i];
      auto found = row.find(column.name);
      if (found == row.end() && column.required) {
        if (!in_any_case.has_value()) {
          for (const auto& [name, value] : row) names.push_back(name);
          in_any_case.emplace(names);
        }
        const std::optional<size_t> position = in_any_case->Find(column.name);
        if (!position.has_value()) throw MissingColumn(names, column);
        found = row.find(names[*position]);
      }
      cells_[i] = found != row.end() ? CellOf(found->second, i) : Cell();
    }
    return cells_;
  }

 private:
  Cell CellOf(const CellValue& value, size_t column) {
    return std::visit(
        [&]<typename Kind>(const Kind& held) -> Cell {
          if constexpr (std::is_same_v<Kind, Names>) {
            joined_lists_.resize(columns_.size());
            return std::string_view(joined_lists_[column] = absl::StrJoin(held, "|"));
          } else if constexpr (std::is_same_v<Kind, std::string>) {
            return std::string_view(held);
          } else {
            return held;
          }
        },
        value);
  }

  const std::vector<Column>& columns_;
  Cells cells_;
  Names joined_lists_;
};

void RequireUtf8Cells(const Cells& cells, const std::vector<Column>& columns) {
  for (size_t i = 0; i < cells.size(); ++i) {
    const auto* const text = std::get_if<std::string_view>(&cells[i]);
    if (text != nullptr && !IsUtf8(*text))
      throw BadInput("the text in column ", Quoted(columns[i].name), " is not UTF-8");
  }
}

}  // namespace

void EncodeNamedRows(std::span<const NamedRow> named, const RowFormat& format,
                     const std::function<void(const RowBuilder&)>& visit) {
  FeatureEncoder encoder = format.encoder;
  encoder.SetCellStyle({format.decimal});
  CellPicker picker(encoder.columns());
  RowBuilder rows;
  for (int64_t i = 0; i < std::ssize(named); ++i) {
    rows.BeginRow({.number = i + 1});
    const Cells* cells = nullptr;
    try {
      cells = &picker.Pick(named[i]);
      RequireUtf8Cells(*cells, encoder.columns());
      encoder.Encode(*cells, rows);
    } catch (const Error& error) {
      if (cells == nullptr || !format.skips_bad_rows) {
        throw BadInput(
            named.size() == 1 ? "PredictRow" : absl::StrCat("PredictRows: rows[", i, "]"), ": ",
            error.what());
      }
      rows.SkipRow(error.what());
    }
    if (!rows.is_full()) continue;
    visit(rows);
    rows.ClearChunk();
  }
  visit(rows);
}

}  // namespace lockstep
