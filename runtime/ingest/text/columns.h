#ifndef LOCKSTEP_RUNTIME_INGEST_TEXT_COLUMNS_H_
#define LOCKSTEP_RUNTIME_INGEST_TEXT_COLUMNS_H_

#include <cstddef>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "ops/base/error.h"

namespace lockstep {

using Names = std::vector<std::string>;

struct Column {
  // In any letter case, though an exact match comes first.
  std::string name;
  // What names it, such as a job key, for messages.
  std::string asked_by;
  // One that is not required reads as empty where it is absent.
  bool required = true;
};

// Looks up names as Column::name says, each in constant time. `names` must outlive it.
class ColumnFinder {
 public:
  explicit ColumnFinder(const Names& names);

  const Names& names() const { return names_; }
  // Throws BadInput if it is there twice.
  std::optional<size_t> Find(const std::string& name) const;

 private:
  const Names& names_;
  std::unordered_map<std::string, std::vector<size_t>> by_folded_name_;
};

using Positions = std::vector<std::optional<size_t>>;

// Where each of `columns` is among `names`. Throws BadInput if one is there twice.
Positions FindColumns(const Names& names, const std::vector<Column>& columns);

// The first that is required and has no position, or null.
const Column* FirstMissing(const std::vector<Column>& columns, const Positions& positions);

Error MissingColumn(const Names& names, const Column& column);

// For a message: in quotes, and only the first of a long list.
std::string ListOf(const Names& names);

// "1", "2" and so on, for a table with no header.
Names NumberedNames(size_t count);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_INGEST_TEXT_COLUMNS_H_
