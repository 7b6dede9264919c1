#include "runtime/job/id_finder.h"

#include "runtime/ingest/schema/typed_cell.h"
#include "runtime/ingest/utf8.h"

namespace lockstep {

std::string NameOfId(std::string_view text) {
  std::string buffer;
  return std::string(PlainSpelling(Trimmed(text), buffer));
}

IdFinder::IdFinder(const Names& names) {
  positions_.reserve(names.size());
  for (int32_t i = 0; const std::string& name : names) positions_.try_emplace(name, i++);
  for (int32_t i = 0; const std::string& name : names) positions_.try_emplace(FoldCase(name), i++);
}

std::optional<int32_t> IdFinder::Find(std::string_view cell) const {
  const std::string name = NameOfId(cell);
  auto found = positions_.find(name);
  if (found == positions_.end()) found = positions_.find(FoldCase(name));
  return found != positions_.end() ? std::optional(found->second) : std::nullopt;
}

std::string IdFinder::KeyOf(std::string_view cell) const {
  // No trimmed name starts with a space.
  const std::optional<int32_t> position = Find(cell);
  return position.has_value() ? absl::StrCat(" ", *position) : FoldCase(NameOfId(cell));
}

}  // namespace lockstep
