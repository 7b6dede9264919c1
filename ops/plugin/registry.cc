#include "ops/plugin/registry.h"

#include <dlfcn.h>

#include <algorithm>
#include <cstring>
#include <mutex>
#include <set>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_join.h"
#include "ops/plugin/plugin.h"

namespace lockstep {
namespace {

constexpr int32_t kMostOfAnything = 1 << 16;

// When one of these structs grows, go on accepting its older size, and read only struct_size bytes.
static_assert(sizeof(LockstepAttribute) == 48 && sizeof(LockstepPlugin) == 24);
constexpr size_t kFirstOperatorSize = 88;

// Accepted libraries are never unloaded, since tensors and states may outlive any owner.
struct Registry {
  std::mutex mutex;
  std::set<void*> libraries;
  std::map<std::string, RegisteredOperator> operators;
};

Registry& TheRegistry() {
  static auto* const registry = new Registry;
  return *registry;
}

bool IsCount(int32_t count, int32_t least) { return count >= least && count <= kMostOfAnything; }

void RequireComplete(const RegisteredOperator& op) {
  const LockstepOperator& d = *op.description;
  if (d.infer == nullptr || d.forward == nullptr)
    throw op.Problem("it needs both infer and forward");
  if ((d.save_state == nullptr) != (d.load_state == nullptr))
    throw op.Problem("it needs both save_state and load_state, or neither");
  if ((d.devices & (LOCKSTEP_CPU | LOCKSTEP_CUDA)) == 0) throw op.Problem("it names no device");
  if (!IsCount(d.input_count, 1) || !IsCount(d.output_count, 1) || !IsCount(d.attribute_count, 0)) {
    throw op.Problem("it needs from 1 to ", kMostOfAnything,
                     " inputs and outputs, and at most as many attributes");
  }
  for (int32_t i = 0; i < d.attribute_count; ++i) {
    const LockstepAttribute* const attribute = d.attributes != nullptr ? d.attributes[i] : nullptr;
    if (attribute == nullptr || attribute->struct_size < sizeof(LockstepAttribute) ||
        attribute->name == nullptr || attribute->kind < LOCKSTEP_INTEGER ||
        attribute->kind > LOCKSTEP_TEXT) {
      throw op.Problem("attribute ", i, " lacks its struct_size, name or kind");
    }
  }
}

LockstepPlugin DescriptionOf(void* handle, const std::string& library) {
  const auto describe =
      reinterpret_cast<decltype(&lockstep_plugin)>(dlsym(handle, "lockstep_plugin"));
  if (describe == nullptr)
    throw BadInput(library, ": this is not a plug-in: it does not export lockstep_plugin");
  const LockstepPlugin* plugin = nullptr;
  try {
    plugin = describe();
  } catch (...) {
    throw BadInput(library, ": lockstep_plugin threw an exception");
  }
  if (plugin != nullptr && plugin->abi_version != LOCKSTEP_PLUGIN_ABI_VERSION) {
    throw BadInput(library, ": it has ABI version ", plugin->abi_version,
                   ", and this Lockstep has ", LOCKSTEP_PLUGIN_ABI_VERSION,
                   "; build it with this release's header");
  }
  if (plugin == nullptr || plugin->struct_size < sizeof(LockstepPlugin) ||
      !IsCount(plugin->operator_count, 1) || plugin->operators == nullptr) {
    throw BadInput(library, ": lockstep_plugin gave no struct_size or no operators");
  }
  return *plugin;
}

}  // namespace

void LoadPlugin(const std::filesystem::path& library) {
  // The path is made absolute, since dlopen would search the system's folders for a bare name.
  void* const handle =
      dlopen(std::filesystem::absolute("." / library).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) throw BadInput(library.string(), ": cannot load the plug-in: ", dlerror());
  Registry& registry = TheRegistry();
  const std::scoped_lock lock(registry.mutex);
  if (registry.libraries.contains(handle)) return;
  // A refused library is unloaded, so that it is read again after it has been rebuilt.
  absl::Cleanup unload = [handle] { dlclose(handle); };
  const LockstepPlugin plugin = DescriptionOf(handle, library);
  std::map<std::string, RegisteredOperator> all = registry.operators;
  for (int32_t i = 0; i < plugin.operator_count; ++i) {
    const LockstepOperator* const given = plugin.operators[i];
    if (given == nullptr || given->struct_size < kFirstOperatorSize || given->name == nullptr)
      throw BadInput(library.string(), ": operator ", i, " lacks its struct_size or name");
    const auto whole = std::make_shared<LockstepOperator>();
    std::memcpy(whole.get(), given, std::min(given->struct_size, sizeof(LockstepOperator)));
    const RegisteredOperator op{library, whole};
    RequireComplete(op);
    const auto [entry, is_new] = all.emplace(op.description->name, op);
    if (!is_new) throw op.Problem("the name is taken, by ", entry->second.library);
  }
  registry.operators = std::move(all);
  registry.libraries.insert(handle);
  std::move(unload).Cancel();
}

std::vector<std::string> LoadedOperators() {
  const std::scoped_lock lock(TheRegistry().mutex);
  std::vector<std::string> names;
  for (const auto& [name, op] : TheRegistry().operators)
    names.push_back(absl::StrCat(name, " (", op.description->version, ")"));
  return names;
}

RegisteredOperator FindOperator(const std::string& name) {
  {
    const std::scoped_lock lock(TheRegistry().mutex);
    const auto found = TheRegistry().operators.find(name);
    if (found != TheRegistry().operators.end()) return found->second;
  }
  throw BadInput("no plug-in has loaded an operator \"", name, "\"; see LoadPlugin. Loaded: [",
                 absl::StrJoin(LoadedOperators(), ", "), "]");
}

}  // namespace lockstep
