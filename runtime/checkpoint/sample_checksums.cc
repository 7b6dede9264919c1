#include "runtime/checkpoint/sample_checksums.h"

#include <algorithm>
#include <vector>

#include "absl/strings/str_format.h"
#include "comm/group/job_control.h"
#include "comm/group/plain_collectives.h"
#include "ops/tensor/storage.h"
#include "runtime/data/sampling.h"
#include "runtime/io/checksum.h"

namespace lockstep {
namespace {

// Checkpoints store the result, so these never change.
constexpr int64_t kBlockBytes = 16 << 20;
constexpr int64_t kMostBlockSamples = 256;
constexpr int64_t kMostBytesRead = int64_t{4} << 30;
constexpr int64_t kMostBlocksRead = 1 << 16;

struct BlockChecksums {
  uint64_t inputs = 0;
  uint64_t labels = 0;
};

BlockChecksums ChecksumsOf(const Batch& batch) {
  Checksum inputs;
  inputs.Add(batch.inputs).Add(batch.lengths);
  for (const auto& [name, values, lengths] : batch.features)
    inputs.Add(name).Add(values).Add(lengths);
  return {inputs.value(), Checksum().Add(batch.labels).Add(batch.weights).value()};
}

int64_t StoredBytes(const Tensor& tensor) {
  return tensor.defined() ? static_cast<int64_t>(internal::StoredValues(tensor).byte_size()) : 0;
}

}  // namespace

RunFingerprint FingerprintOfSamples(const World& world, const Dataset& data) {
  Communicator& communicator = world.communicator();
  const TimeoutScope timeout(communicator, TimeoutPolicy::kLong);
  // Augmentation may change a sample's size, so rank 0's holds for all.
  const Batch first = data.Take(NumbersIn({0, 1}));
  int64_t first_bytes = StoredBytes(first.inputs) + StoredBytes(first.labels);
  for (const Feature& feature : first.features) first_bytes += StoredBytes(feature.values);
  const int64_t sample_bytes =
      AllGatherStructs<int64_t>(communicator, {std::max<int64_t>(first_bytes, 1)})[0];
  const int64_t block_size = std::clamp<int64_t>(kBlockBytes / sample_bytes, 1, kMostBlockSamples);
  const int64_t blocks = DivideRoundingUp(data.size(), block_size);
  const int64_t most_read =
      std::clamp<int64_t>(kMostBytesRead / (block_size * sample_bytes), 1, kMostBlocksRead);
  const int64_t stride = DivideRoundingUp(blocks, most_read);
  const auto read = [&](int64_t block) {
    const int64_t begin = block * block_size;
    return ChecksumsOf(data.Take(NumbersIn({begin, std::min(begin + block_size, data.size())})));
  };
  if (stride > 1) {
    world.Log(absl::StrCat("warning: a resumed run compares only one in ", stride,
                           " samples of a data set this large; give it a Fingerprint"));
  }

  // Each block's checksums are mixed with its number, and summed in any order.
  BlockChecksums mine;
  for (int64_t block = world.rank() * stride; block < blocks; block += world.size() * stride) {
    const BlockChecksums checksums = read(block);
    const auto weight = static_cast<uint64_t>(2 * block + 1);
    mine.inputs += weight * checksums.inputs;
    mine.labels += weight * checksums.labels;
  }
  BlockChecksums total;
  for (const BlockChecksums& part : AllGatherStructs<BlockChecksums>(communicator, {mine})) {
    total.inputs += part.inputs;
    total.labels += part.labels;
  }

  if (world.rank() != 0) return {};
  const BlockChecksums once = read(0);
  const BlockChecksums again = read(0);
  RunFingerprint fingerprint;
  if (once.inputs == again.inputs)
    fingerprint["the checksum of the data's inputs"] = absl::StrFormat("%x", total.inputs);
  if (once.labels == again.labels)
    fingerprint["the checksum of the data's labels"] = absl::StrFormat("%x", total.labels);
  return fingerprint;
}

}  // namespace lockstep
