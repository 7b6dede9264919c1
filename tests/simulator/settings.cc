#include "tests/simulator/settings.h"

#include <unistd.h>

#include <iostream>
#include <numeric>
#include <string>

#include "absl/log/absl_check.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace lockstep::simulator {
namespace {

// The device's thread asks for settings too, and a getenv there could meet another thread's setenv.
// So the environment is copied before main.
const std::vector<std::string>& EnvironmentAtStart() {
  static const auto* const entries = [] {
    char** end = environ;
    while (*end != nullptr) ++end;
    return new std::vector<std::string>(environ, end);
  }();
  return *entries;
}

[[gnu::constructor]] void CopyEnvironment() { EnvironmentAtStart(); }

const char* VariableAtStart(const std::string& name) {
  for (const std::string& entry : EnvironmentAtStart()) {
    if (entry.starts_with(name + "=")) return entry.c_str() + name.size() + 1;
  }
  return nullptr;
}

std::vector<int> FindVisibleDevices() {
  std::vector<int> all(Setting("DEVICES", 8));
  std::iota(all.begin(), all.end(), 0);
  const char* const list = VariableAtStart("CUDA_VISIBLE_DEVICES");
  if (list == nullptr) return all;
  std::vector<int> visible;
  for (const std::string_view entry : absl::StrSplit(list, ',')) {
    // As in CUDA, the list ends at its first entry that names no device.
    int number = 0;
    if (!absl::SimpleAtoi(entry, &number) || number < 0 || number >= std::ssize(all)) break;
    visible.push_back(number);
  }
  return visible;
}

}  // namespace

int64_t Setting(std::string_view name, int64_t otherwise) {
  const std::string variable = absl::StrCat("LOCKSTEP_SIMULATOR_", name);
  const char* const text = VariableAtStart(variable);
  int64_t value = otherwise;
  ABSL_CHECK(text == nullptr || absl::SimpleAtoi(text, &value)) << variable << " is no number";
  return value;
}

const std::vector<int>& VisibleDevices() {
  static const auto* const devices = new std::vector(FindVisibleDevices());
  return *devices;
}

void Explain(std::string_view cause) { std::cerr << absl::StrCat("simulated GPU: ", cause, "\n"); }

}  // namespace lockstep::simulator
