#ifndef LOCKSTEP_RUNTIME_JOB_ID_FINDER_H_
#define LOCKSTEP_RUNTIME_JOB_ID_FINDER_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "runtime/ingest/columns.h"

namespace lockstep {

// The name of the user or the item that a cell's text stands for.
std::string NameOfId(std::string_view text);

// Finds a cell among the users or items that a model lists, as the model's tables do: by its name,
// or else in another letter case.
class IdFinder {
 public:
  explicit IdFinder(const Names& names);

  // The position in `names`.
  std::optional<int32_t> Find(std::string_view cell) const;
  // A text that is the same for all cells of one id, whether or not that is listed.
  std::string KeyOf(std::string_view cell) const;

 private:
  absl::flat_hash_map<std::string, int32_t> positions_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_JOB_ID_FINDER_H_
