// The input is a checkpoint.json, which gets the right checksum so that the reader goes on, or a
// model.json.

#include "launcher/inspect/inspect.h"
#include "nlohmann/json.hpp"
#include "runtime/io/checksum.h"
#include "runtime/io/json_nesting.h"
#include "runtime/io/safetensors.h"
#include "tests/fuzz/harness.h"

namespace lockstep {
namespace {

std::string Signed(std::string_view text) {
  if (!Attempt([&] { RequireShallowJson(text); }).empty()) return std::string(text);
  auto manifest = nlohmann::json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (!manifest.is_object()) return std::string(text);
  manifest.erase("crc32c");
  manifest["crc32c"] = Checksum().Add(manifest.dump()).value();
  return manifest.dump();
}

}  // namespace

void Fuzz(std::string_view input) {
  for (const std::filesystem::path folder : {"step-1", "model"}) {
    if (std::filesystem::create_directory(folder)) SaveTensors(folder / "model.safetensors", {});
  }
  WriteInput("step-1/checkpoint.json", Signed(input));
  Attempt([] { DescribeSavedState("step-1"); });
  WriteInput("model/model.json", input);
  Attempt([] { DescribeSavedState("model"); });
}

}  // namespace lockstep
