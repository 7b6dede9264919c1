#include "runtime/io/safetensors.h"

#include "tests/fuzz/harness.h"

namespace lockstep {

void Fuzz(std::string_view input) {
  const std::filesystem::path file = WriteInput("weights", input);
  std::vector<NamedTensor> tensors;
  if (!Attempt([&] { tensors = LoadTensors(file); }).empty()) return;
  Require(Attempt([&] { SaveTensors(file, tensors); }).empty());
  Require(LoadTensors(file).size() == tensors.size());
}

}  // namespace lockstep
