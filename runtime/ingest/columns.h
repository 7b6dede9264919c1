#ifndef LOCKSTEP_RUNTIME_INGEST_COLUMNS_H_
#define LOCKSTEP_RUNTIME_INGEST_COLUMNS_H_

#include <cstddef>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "ops/base/error.h"

namespace lockstep {

using Names = std::vector<std::string>;

// A column that a reader is asked for.
struct Column {
  // Matched in any letter case, though an exact match is preferred.
  std::string name;
  // For messages: what asks for the column, such as a job key.
  std::string asked_by;
  // A column that is not required reads as empty in a file that lacks it.
  bool required = true;
  // Whether its cells will be read as numbers. Text files find their decimal mark from these.
  bool is_numeric = false;
  // Whether its cells count as evidence of the order of day and month.
  bool may_hold_dates = false;
  // Whether it is only copied to the output. The file must have it, but it has no say in the
  // file's layout or in which rows are bad.
  bool is_kept = false;
};

// Finds columns by name in constant time, ignoring letter case. `names` must outlive it.
class ColumnFinder {
 public:
  explicit ColumnFinder(const Names& names);

  const Names& names() const { return names_; }
  // The position of the column with this name. Throws BadInput if there are several.
  std::optional<size_t> Find(const std::string& name) const;

 private:
  const Names& names_;
  std::unordered_map<std::string, std::vector<size_t>> by_folded_name_;
};

using Positions = std::vector<std::optional<size_t>>;

// Where each of `columns` is among `names`. Throws BadInput if one is there twice.
Positions FindColumns(const Names& names, const std::vector<Column>& columns);

// The first column that is required and has no position, or null.
const Column* FirstMissing(const std::vector<Column>& columns, const Positions& positions);

Error MissingColumn(const Names& names, const Column& column);

// For a message: the names in quotes. A long list is cut short.
std::string ListOf(const Names& names);

// "1", "2" and so on, as the names for a file with no header.
Names NumberedNames(size_t count);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_INGEST_COLUMNS_H_
