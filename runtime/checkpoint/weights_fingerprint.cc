#include "runtime/checkpoint/weights_fingerprint.h"

#include <algorithm>
#include <cstring>
#include <fstream>
#include <numeric>

#include "absl/strings/str_format.h"
#include "comm/group/plain_collectives.h"
#include "comm/sparse/slices.h"
#include "ops/tensor/shard.h"

namespace lockstep {
namespace {

constexpr int64_t kPieceWords = 1 << 18;

// Sums a hash of each word of one tensor, with its place and the tensor's name.
class WordHasher {
 public:
  explicit WordHasher(const std::string& name)
      : seed_(uint64_t{Checksum().Add(name).value()} << 32) {}

  uint64_t Sum(const std::byte* words, int64_t first, int64_t count) const {
    constexpr uint64_t kGolden = 0x9E3779B97F4A7C15;
    uint64_t sum = 0;
    uint64_t place = seed_ + static_cast<uint64_t>(first) * kGolden;
    for (int64_t i = 0; i < count; ++i) {
      uint32_t word = 0;
      std::memcpy(&word, words + i * sizeof(word), sizeof(word));
      place += kGolden;
      const uint64_t mixed = (place ^ word) * 0xBF58476D1CE4E5B9;
      sum += mixed ^ mixed >> 32;
    }
    return sum;
  }

 private:
  const uint64_t seed_;
};

// The sum for the units that this rank holds of a sharded tensor, or for its share of a replica's.
uint64_t SumOfOwnUnits(const Communicator& communicator, const NamedTensor& named) {
  const Tensor& tensor = named.tensor;
  const std::shared_ptr<internal::Shard>& shard = internal::ShardIn(tensor);
  const int64_t elements = shard ? internal::UnitSize(tensor) : 1;
  const auto words = static_cast<int64_t>(elements * SizeOf(tensor.dtype()) / sizeof(uint32_t));
  const int rank = communicator.rank();
  const Range mine = shard ? shard->layout.LocalRange(rank, {0, internal::UnitCount(tensor)})
                           : EqualShare(tensor.elements(), rank, communicator.size());
  const Tensor local = internal::LocalValues(tensor).Detach();
  const WordHasher hasher(named.name);
  uint64_t sum = 0;
  const int64_t stride = 1 + kPieceWords / (words + 1);
  for (int64_t begin = mine.begin; begin < mine.end; begin += stride) {
    const int64_t count = std::min(stride, mine.end - begin);
    const Tensor piece = local.View({count * elements}, begin * elements).To(Device::kCpu);
    const std::byte* const bytes = piece.bytes();
    if (!shard) sum += hasher.Sum(bytes, begin * words, count * words);
    for (int64_t i = 0; shard && i < count; ++i) {
      sum += hasher.Sum(bytes + i * words * sizeof(uint32_t),
                        shard->layout.UnitAt(rank, begin + i) * words, words);
    }
  }
  return sum;
}

std::string InHex(uint64_t sum) { return absl::StrFormat("%016x", sum); }

}  // namespace

std::string FingerprintOfWeights(Communicator& communicator,
                                 const std::vector<NamedTensor>& weights) {
  uint64_t mine = 0;
  for (const NamedTensor& named : AsDenseTensors(weights))
    mine += SumOfOwnUnits(communicator, named);
  const std::vector<uint64_t> all = AllGatherStructs<uint64_t>(communicator, {mine});
  return InHex(std::reduce(all.begin(), all.end()));
}

std::string FingerprintOfWeights(const SafetensorsReader& file) {
  std::ifstream stream(file.path(), std::ios::binary);
  std::vector<std::byte> piece(kPieceWords * sizeof(uint32_t));
  uint64_t sum = 0;
  for (const auto& [name, entry] : file.entries()) {
    const WordHasher hasher(name);
    stream.seekg(entry.begin);
    for (int64_t at = entry.begin; at < entry.end; at += std::ssize(piece)) {
      const int64_t bytes = std::min(std::ssize(piece), entry.end - at);
      // Zeros complete the last word of a tensor of small types.
      std::fill_n(piece.begin() + (bytes - 1) / 4 * 4, 4, std::byte{0});
      if (!stream.read(reinterpret_cast<char*>(piece.data()), bytes))
        throw BadInput(file.path().string(), ": cannot read: ", std::strerror(errno));
      sum += hasher.Sum(piece.data(), (at - entry.begin) / 4, (bytes + 3) / 4);
    }
  }
  return InHex(sum);
}

}  // namespace lockstep
