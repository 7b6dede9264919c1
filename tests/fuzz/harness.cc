#include "tests/fuzz/harness.h"

#include <cstdint>

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  lockstep::Fuzz({reinterpret_cast<const char*>(data), size});
  return 0;
}
