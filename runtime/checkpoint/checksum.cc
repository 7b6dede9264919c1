#include "runtime/checkpoint/checksum.h"

#include <nmmintrin.h>

#include <cstring>

#include "absl/crc/crc32c.h"
#include "ops/engine/cpu_target.h"
#include "ops/engine/tensor_state.h"

namespace lockstep {
namespace {

// Removes the whole words of `bytes`. Abseil as packaged does not use this instruction, and is then
// slower than a good disk.
[[gnu::target("sse4.2")]] uint32_t ExtendByWords(uint32_t checksum, std::string_view& bytes) {
  uint64_t state = ~checksum;
  for (uint64_t word = 0; bytes.size() >= sizeof(word); bytes.remove_prefix(sizeof(word))) {
    std::memcpy(&word, bytes.data(), sizeof(word));
    state = _mm_crc32_u64(state, word);
  }
  return ~static_cast<uint32_t>(state);
}

}  // namespace

void WriteBytes(const Tensor& dense, const ByteSink& sink) {
  ForEachPiece(dense, [&](const Tensor& piece) {
    const Tensor host = piece.To(Device::kCpu);
    sink({reinterpret_cast<const char*>(host.bytes()), host.byte_size()});
  });
}

Checksum& Checksum::Add(std::string_view bytes) {
  if (ActiveCpuTarget() != CpuTarget::kBaseline) value_ = ExtendByWords(value_, bytes);
  value_ = static_cast<uint32_t>(absl::ExtendCrc32c(absl::crc32c_t(value_), bytes));
  return *this;
}

Checksum& Checksum::Add(const Tensor& tensor) {
  if (!tensor.defined()) return *this;
  if (const auto& csr = tensor.state().csr) Add(csr->offsets).Add(csr->columns);
  WriteBytes(internal::ValuesOf(tensor), [this](std::string_view bytes) { Add(bytes); });
  return *this;
}

}  // namespace lockstep
