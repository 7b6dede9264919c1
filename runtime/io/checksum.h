#ifndef LOCKSTEP_RUNTIME_IO_CHECKSUM_H_
#define LOCKSTEP_RUNTIME_IO_CHECKSUM_H_

#include <algorithm>
#include <cstdint>
#include <functional>
#include <span>
#include <string_view>

#include "ops/tensor/tensor.h"

namespace lockstep {

// Tensors move in pieces, so that a table on a GPU or of another type needs no second copy.
template <typename Visit>
void ForEachPiece(const Tensor& dense, const Visit& visit) {
  constexpr int64_t kPiece = 1 << 18;
  for (int64_t done = 0; done < dense.elements(); done += kPiece)
    visit(dense.View({std::min(kPiece, dense.elements() - done)}, done));
}

// ForEachPiece for reading a tensor that may be sharded, which then needs OnRankZero.
void ReadPieces(const Tensor& dense, const std::function<void(const Tensor&)>& visit);
// ForEachPiece for writing a tensor that may be sharded. `fill` overwrites all of its piece.
void WritePieces(const Tensor& dense, const std::function<void(const Tensor&)>& fill);

using ByteSink = std::function<void(std::string_view)>;

template <typename T, size_t Count>
std::string_view BytesOf(std::span<T, Count> items) {
  return {reinterpret_cast<const char*>(items.data()), items.size_bytes()};
}

// A dense tensor's bytes, from any device.
void WriteBytes(const Tensor& dense, const ByteSink& sink);

// The CRC32C of all that was added.
class Checksum {
 public:
  Checksum& Add(std::string_view bytes);
  // Dense or CSR. An undefined one adds nothing.
  Checksum& Add(const Tensor& tensor);

  uint32_t value() const { return value_; }

 private:
  uint32_t value_ = 0;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_IO_CHECKSUM_H_
