#include "comm/network/rdma.h"

#include <dlfcn.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <map>
#include <tuple>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;

std::string FirstLine(const fs::path& file) {
  std::ifstream stream(file);
  std::string line;
  std::getline(stream, line);
  return line;
}

// Lists a folder. A folder that does not exist has no entries.
fs::directory_iterator Entries(const fs::path& folder) {
  std::error_code ignored;
  return {folder, ignored};
}

std::vector<RdmaPort> ActivePorts(const fs::path& sysfs) {
  std::vector<RdmaPort> ports;
  for (const fs::path& device : Entries(sysfs / "class/infiniband")) {
    std::error_code no_driver;
    const std::string driver = fs::read_symlink(device / "device/driver", no_driver).filename();
    for (const fs::path& port : Entries(device / "ports")) {
      const std::string link = FirstLine(port / "link_layer");
      int number = 0;
      if (FirstLine(port / "state") == "4: ACTIVE" &&
          (link == "InfiniBand" || link == "Ethernet") &&
          absl::SimpleAtoi(port.filename().string(), &number)) {
        ports.push_back({device.filename(), number, link == "Ethernet", driver});
      }
    }
  }
  std::ranges::sort(ports, {},
                    [](const RdmaPort& port) { return std::tie(port.device, port.number); });
  return ports;
}

template <typename Function>
Function* VerbsFunction(void* library, const char* name) {
  return reinterpret_cast<Function*>(dlsym(library, name));
}

// Tries to open each adapter that libibverbs lists, and returns the errno of each by name, or 0.
std::map<std::string, int> OpenAdapters(void* library) {
  auto* const list = VerbsFunction<void**(int*)>(library, "ibv_get_device_list");
  auto* const free_list = VerbsFunction<void(void**)>(library, "ibv_free_device_list");
  auto* const name_of = VerbsFunction<const char*(void*)>(library, "ibv_get_device_name");
  auto* const open_device = VerbsFunction<void*(void*)>(library, "ibv_open_device");
  auto* const close_device = VerbsFunction<int(void*)>(library, "ibv_close_device");
  if (!list || !free_list || !name_of || !open_device || !close_device) return {};

  int count = 0;
  void** const devices = list(&count);
  if (devices == nullptr) return {};
  std::map<std::string, int> errors;
  for (int i = 0; i < count; ++i) {
    int& error = errors[name_of(devices[i])];
    errno = EIO;
    if (void* const context = open_device(devices[i])) {
      close_device(context);
    } else {
      error = errno;
    }
  }
  free_list(devices);
  return errors;
}

}  // namespace

std::vector<RdmaPort> FindRdmaPorts(const fs::path& sysfs, const std::string& verbs_library) {
  std::vector<RdmaPort> ports = ActivePorts(sysfs);
  if (ports.empty()) return ports;

  void* const library = dlopen(verbs_library.c_str(), RTLD_NOW);
  if (library == nullptr) {
    const std::string obstacle = absl::StrCat(dlerror(), ". Install the system's rdma-core");
    for (RdmaPort& port : ports) port.obstacle = obstacle;
    return ports;
  }
  const std::map<std::string, int> errors = OpenAdapters(library);
  for (RdmaPort& port : ports) {
    const auto error = errors.find(port.device);
    if (error == errors.end()) {
      port.obstacle =
          "libibverbs does not list the adapter. Install its provider (Debian's "
          "ibverbs-providers), and in a container pass /dev/infiniband in";
    } else if (error->second != 0) {
      port.obstacle = absl::StrCat("the adapter does not open: ", std::strerror(error->second),
                                   ". Check the access to /dev/infiniband");
    }
  }
  return ports;
}

std::optional<std::string> LoadUcxVerbsModule() {
  Dl_info ucx{};
  if (dladdr(dlsym(RTLD_DEFAULT, "uct_query_components"), &ucx) == 0) return std::nullopt;
  const fs::path module = fs::path(ucx.dli_fname).parent_path() / "ucx/libuct_ib.so.0";
  return dlopen(module.c_str(), RTLD_LAZY) != nullptr ? "" : dlerror();
}

}  // namespace lockstep
