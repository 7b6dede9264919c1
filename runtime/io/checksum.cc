#include "runtime/io/checksum.h"

#include <crc32c/crc32c.h>

#include "ops/tensor/shard.h"
#include "ops/tensor/storage.h"

namespace lockstep {
namespace {

void ForEachRangeOfUnits(const Tensor& sharded, const std::function<void(Range)>& visit) {
  constexpr int64_t kElements = 1 << 20;
  const internal::Shard& shard = *internal::ShardIn(sharded);
  if (!shard.read) {
    throw BadInput("the table \"", shard.name,
                   "\" is sharded, so no rank can save or load it alone; use Trainer::SaveModel or "
                   "LoadWeights");
  }
  const int64_t units = internal::UnitCount(sharded);
  const int64_t stride = 1 + kElements / (internal::UnitSize(sharded) + 1);
  for (int64_t done = 0; done < units; done += stride)
    visit({done, std::min(done + stride, units)});
}

}  // namespace

void ReadPieces(const Tensor& dense, const std::function<void(const Tensor&)>& visit) {
  if (!internal::ShardIn(dense)) return ForEachPiece(dense, visit);
  ForEachRangeOfUnits(dense, [&](Range units) { visit(internal::ShardIn(dense)->read(units)); });
}

void WritePieces(const Tensor& dense, const std::function<void(const Tensor&)>& fill) {
  if (!internal::ShardIn(dense)) return ForEachPiece(dense, fill);
  ForEachRangeOfUnits(dense, [&](Range units) {
    const Tensor piece = Tensor::Empty({units.size() * internal::UnitSize(dense)}, {dense.dtype()});
    fill(piece);
    internal::ShardIn(dense)->write(units, piece);
  });
}

void WriteBytes(const Tensor& dense, const ByteSink& sink) {
  ReadPieces(dense, [&](const Tensor& piece) {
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
