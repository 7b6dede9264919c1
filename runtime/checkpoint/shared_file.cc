// The file is cut into blocks that the ranks take in turn. For each round of blocks, the owners of
// sharded tensors send every rank the rows of its block. Blocks start at multiples of their size,
// so no two hosts write to one page, which network file systems need.

#include "runtime/checkpoint/shared_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <random>
#include <string>

#include "absl/crc/crc32c.h"
#include "comm/group/plain_collectives.h"
#include "comm/sharded/redistribute.h"
#include "ops/primitives/arguments.h"
#include "ops/tensor/shard.h"
#include "runtime/io/output_file.h"
#include "runtime/io/safetensors_file.h"

namespace lockstep {
namespace {

constexpr int64_t kFileBlock = 4 << 20;

void WriteAt(int file, std::string_view bytes, int64_t offset, const std::filesystem::path& path) {
  while (!bytes.empty()) {
    const ssize_t written = pwrite(file, bytes.data(), bytes.size(), offset);
    if (written < 0 && errno != EINTR) throw WriteError(path);
    bytes.remove_prefix(std::max<ssize_t>(written, 0));
    offset += std::max<ssize_t>(written, 0);
  }
}

// Rank 0 starts the file with a random token. A rank that reads it back has the same file open, and
// not one of its own host's at the same path. Returns the descriptor, or -1 on a rank that does not
// find the token.
int OpenOnAllRanks(Communicator& communicator, std::filesystem::path& path) {
  constexpr size_t kTokenBytes = 32;
  std::string token;
  if (communicator.rank() == 0) {
    std::random_device random;
    while (token.size() < kTokenBytes) token += static_cast<char>(random());
    WriteFile(path, token);
    token += std::filesystem::absolute(path).string();
  }
  token = BroadcastText(communicator, token);
  path = token.substr(kTokenBytes);
  const int file = open(path.c_str(), O_RDWR | O_CLOEXEC);
  std::string found(kTokenBytes, '\0');
  if (file < 0 || (pread(file, found.data(), kTokenBytes, 0) > 0 && token.starts_with(found)))
    return file;
  close(file);
  return -1;
}

// A safetensors file's bytes, of which this rank assembles some blocks.
class FileImage {
 public:
  FileImage(Communicator& communicator, const std::vector<NamedTensor>& tensors)
      : communicator_(communicator),
        tensors_(AsDenseTensors(tensors)),
        header_(SafetensorsHeader(tensors_)),
        size_(std::ssize(header_)) {
    for (const auto& [name, tensor] : tensors_) size_ += static_cast<int64_t>(tensor.byte_size());
  }

  int64_t blocks() const { return DivideRoundingUp(size_, kFileBlock); }
  Range BytesOfBlock(int64_t block) const {
    return {std::min(block * kFileBlock, size_), std::min((block + 1) * kFileBlock, size_)};
  }

  // Puts the block `first` + this rank's number into `room`, and returns it. It is empty past the
  // end. All ranks call it.
  std::string_view Assemble(int64_t first, char* room) {
    const Range mine = BytesOfBlock(first + communicator_.rank());
    if (mine.begin < std::ssize(header_)) header_.copy(room, mine.size(), mine.begin);
    const Range round{BytesOfBlock(first).begin, BytesOfBlock(first + communicator_.size()).begin};
    for (int64_t begin = std::ssize(header_); const auto& [name, tensor] : tensors_) {
      const Range place{begin, begin + static_cast<int64_t>(tensor.byte_size())};
      if (Overlap(place, round).size() > 0) Copy(tensor, place, first, room);
      begin = place.end;
    }
    return {room, static_cast<size_t>(mine.size())};
  }

 private:
  static Range Overlap(Range a, Range b) {
    return {std::clamp(b.begin, a.begin, a.end), std::clamp(b.end, a.begin, a.end)};
  }

  // `place` is where the file has the tensor.
  void Copy(const Tensor& tensor, Range place, int64_t first, char* room) {
    const bool is_sharded = internal::ShardIn(tensor) != nullptr;
    const int64_t unit = static_cast<int64_t>(SizeOf(tensor.dtype())) *
                         (is_sharded ? internal::UnitSize(tensor) : 1);
    std::vector<Range> wanted;
    for (int rank = 0; rank < communicator_.size(); ++rank) {
      const Range bytes = Overlap(place, BytesOfBlock(first + rank));
      wanted.push_back(
          {(bytes.begin - place.begin) / unit, DivideRoundingUp(bytes.end - place.begin, unit)});
    }
    const Range units = wanted[communicator_.rank()];
    const Tensor piece = is_sharded
                             ? GatherUnits(communicator_, tensor, wanted)
                             : tensor.Detach().View({units.size()}, units.begin).To(Device::kCpu);
    const Range mine = BytesOfBlock(first + communicator_.rank());
    if (const Range bytes = Overlap(place, mine); bytes.size() > 0) {
      std::memcpy(room + (bytes.begin - mine.begin),
                  piece.bytes() + (bytes.begin - place.begin - units.begin * unit), bytes.size());
    }
  }

  Communicator& communicator_;
  const std::vector<NamedTensor> tensors_;
  const std::string header_;
  int64_t size_;
};

}  // namespace

std::optional<uint32_t> WriteSideBySide(Communicator& communicator,
                                        const std::filesystem::path& path,
                                        const std::vector<NamedTensor>& tensors,
                                        BackgroundWrites* later) {
  std::filesystem::path shared = path;
  const int file = OpenOnAllRanks(communicator, shared);
  const std::shared_ptr<void> closer(nullptr, [file](void* /*none*/) {
    if (file >= 0) close(file);
  });
  if (IsTrueOnAnyRank(communicator, file < 0)) {
    if (communicator.rank() == 0) std::filesystem::remove(path);
    return std::nullopt;
  }

  const auto write = [&](std::function<void()> task) {
    later != nullptr ? later->Add(std::move(task)) : task();
  };
  FileImage image(communicator, tensors);
  const int64_t rounds = DivideRoundingUp(image.blocks(), communicator.size());
  const std::shared_ptr<char> room = RoomForCopy((later != nullptr ? rounds : 1) * kFileBlock);
  // The file's CRC is the exclusive or of its blocks', once each is shifted to the file's end.
  uint32_t checksum = 0;
  for (int64_t round = 0; round < rounds; ++round) {
    const int64_t first = round * communicator.size();
    const std::string_view block =
        image.Assemble(first, room.get() + (later != nullptr ? round * kFileBlock : 0));
    if (block.empty()) continue;
    const Range place = image.BytesOfBlock(first + communicator.rank());
    write([file, closer, room, block, place, shared] {
      WriteAt(file, block, place.begin, shared);
      sync_file_range(file, place.begin, place.size(), SYNC_FILE_RANGE_WRITE);
    });
    checksum ^= static_cast<uint32_t>(
        absl::ConcatCrc32c(absl::crc32c_t{Checksum().Add(block).value()}, absl::crc32c_t{0},
                           image.BytesOfBlock(image.blocks()).end - place.end));
  }
  write([file, closer, shared] {
    if (fsync(file) != 0) throw WriteError(shared);
  });
  uint32_t whole = 0;
  for (const int64_t part : AllGatherStructs<int64_t>(communicator, {checksum}))
    whole ^= static_cast<uint32_t>(part);
  return whole;
}

}  // namespace lockstep
