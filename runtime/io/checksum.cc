#include "runtime/io/checksum.h"

#include <crc32c/crc32c.h>

#include "ops/tensor/storage.h"

namespace lockstep {

void WriteBytes(const Tensor& dense, const ByteSink& sink) {
  ForEachPiece(dense, [&](const Tensor& piece) {
    const Tensor host = piece.To(Device::kCpu);
    sink({reinterpret_cast<const char*>(host.bytes()), host.byte_size()});
  });
}

Checksum& Checksum::Add(std::string_view bytes) {
  value_ = crc32c::Extend(value_, reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
  return *this;
}

Checksum& Checksum::Add(const Tensor& tensor) {
  if (!tensor.defined()) return *this;
  Add(internal::CsrOffsets(tensor)).Add(internal::CsrColumns(tensor));
  WriteBytes(tensor.storage() == Storage::kCsr ? internal::StoredValues(tensor) : tensor,
             [this](std::string_view bytes) { Add(bytes); });
  return *this;
}

}  // namespace lockstep
