#include "ops/base/environment.h"

#include <unistd.h>

#include <atomic>
#include <list>
#include <mutex>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"

namespace lockstep {

void SetVariableBesideThreads(std::string_view name, std::string_view value) {
  struct Version {
    std::string assignment;
    std::vector<char*> entries;
  };
  static std::mutex mutex;
  static auto* const versions = new std::list<Version>;
  const std::scoped_lock lock(mutex);
  const std::string prefix = absl::StrCat(name, "=");
  Version& next = versions->emplace_back(absl::StrCat(prefix, value));
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    if (!std::string_view(*entry).starts_with(prefix)) next.entries.push_back(*entry);
  }
  next.entries.insert(next.entries.end(), {next.assignment.data(), nullptr});
  std::atomic_ref(environ).store(next.entries.data());
}

}  // namespace lockstep
