// A Communicator over a transport of one's own, used as lockstep.torch uses it.

#include <dlpack/dlpack.h>

#include <random>

#include "comm/group/collective_checker.h"
#include "comm/sparse/coo_all_reduce.h"
#include "comm/transport/packed_transport.h"
#include "ops/device/backend.h"
#include "ops/device/foreign_stream.h"
#include "ops/tensor/dlpack_on_stream.h"
#include "tests/support/support.h"

namespace lockstep {
namespace {

// Stands for another library: it has one all-to-all of plain buffers, over the tests' own ranks.
class OtherLibrary final : public PackedTransport {
 public:
  OtherLibrary(Device device, int* all_to_alls)
      : PackedTransport(Rank(), Ranks(), device), device_(device), all_to_alls_(all_to_alls) {}

  void AllReduce(const Tensor& tensor, Reduction reduction) override {
    real().AllReduce(tensor, reduction);
  }
  void Broadcast(const Tensor& tensor, int root) override { real().Broadcast(tensor, root); }
  Interconnect link() const override { return Interconnect::kTcp; }

 private:
  Transport& real() const { return TestWorld().communicator().checker().TransportFor(device_); }

  static std::vector<Message> MessagesOf(const Packed& packed) {
    std::vector<Message> messages;
    int64_t offset = 0;
    for (int peer = 0; peer < Ranks(); offset += packed.counts[peer++]) {
      if (packed.counts[peer] > 0)
        messages.push_back({peer, packed.words.View({packed.counts[peer]}, offset)});
    }
    return messages;
  }

  void AllToAllPacked(const Packed& sent, const Packed& received) override {
    ++*all_to_alls_;
    real().AllToAll(MessagesOf(sent), MessagesOf(received));
  }

  const Device device_;
  int* const all_to_alls_;
};

class OwnTransportTest : public testing::Test {
 protected:
  static constexpr int64_t kTableRows = 50;

  // Rank 1 has no entries, and the others have repeats. Sums of these small integers are exact.
  static CooRows Draw(int rank, int64_t width) {
    std::mt19937 random(rank);
    std::vector<int64_t> ids(rank == 1 ? 0 : 40);
    for (int64_t& id : ids) id = static_cast<int64_t>(random() % kTableRows);
    std::vector<float> values(ids.size() * width);
    for (float& value : values) value = static_cast<float>(random() % 9) - 4;
    return {kTableRows, Ids(ids), Floats(values, {std::ssize(ids), width})};
  }

  static std::vector<double> SumOfAllRanks(int64_t width) {
    std::vector<double> sum(kTableRows * width);
    for (int rank = 0; rank < Ranks(); ++rank) {
      const CooRows rows = Draw(rank, width);
      const std::vector<int64_t> ids = rows.ids.ToVector<int64_t>();
      for (int64_t i = 0; const double value : Values(rows.values)) {
        sum[ids[i / width] * width + i % width] += value;
        ++i;
      }
    }
    return sum;
  }

  static std::vector<double> Dense(const RowSparseParts& sum) {
    return Values(RowSparseMatrix({kTableRows, sum.values.size(1)}, sum));
  }

  int all_to_alls_ = 0;
  Communicator own_{Rank(), Ranks(), std::make_unique<OtherLibrary>(Device::kCpu, &all_to_alls_),
                    std::make_unique<OtherLibrary>(Device::kCuda, &all_to_alls_)};
};

TEST_F(OwnTransportTest, EveryAlgorithmSumsRepeatedRows) {
  for (const auto algorithm :
       {SparseAlgorithm::kGather, SparseAlgorithm::kOwner, SparseAlgorithm::kDense}) {
    SparseAllReduce reduce(own_, {algorithm});
    const auto sums = AllReduceCoo(reduce, {Draw(Rank(), 3), Draw(Rank(), 1)});
    EXPECT_EQ(Dense(sums[0]), SumOfAllRanks(3)) << NameOf(algorithm);
    EXPECT_EQ(Dense(sums[1]), SumOfAllRanks(1)) << NameOf(algorithm);
  }
}

TEST_F(OwnTransportTest, TablesWithTheSameIdsShareOneAllToAll) {
  const CooRows wide = Draw(Rank(), 3);
  SparseAllReduce reduce(own_, {SparseAlgorithm::kGather});
  const auto sums = AllReduceCoo(reduce, {wide, {kTableRows, wide.ids, Draw(Rank(), 1).values}});
  EXPECT_EQ(Dense(sums[1]), SumOfAllRanks(1));
  // The other one carries the row counts.
  EXPECT_EQ(all_to_alls_, Ranks() > 1 ? 2 : 0);
}

TEST_F(OwnTransportTest, RanksThatDisagreeGetAnError) {
  if (Ranks() == 1) GTEST_SKIP() << "needs several ranks";
  EXPECT_THAT(ErrorOf([&] { own_.AllReduce(Floats(std::vector<float>(Rank() + 1))); }),
              testing::HasSubstr("ranks disagree: rank 0 is in an all-reduce of 1 float32"));
}

TEST_F(OwnTransportTest, ABadRankOrNoTransportIsRefused) {
  EXPECT_EQ(ErrorOf([] { Communicator(2, 2, nullptr); }), "Communicator: 2 ranks have no rank 2");
  EXPECT_THAT(ErrorOf([] { Communicator(0, 2, nullptr); }), testing::HasSubstr("is null"));
}

// The simulated device runs streams in a random order, so work on any other stream would read
// the values before the caller's copy has filled them.
TEST_F(OwnTransportTest, OnAGpuItFollowsTheWorkOnTheCallersStream) {
  if (TestDevice() != Device::kCuda) GTEST_SKIP() << "needs a GPU, real or simulated";
  const CooRows mine = Draw(Rank(), 3);
  const std::vector<double> expected = SumOfAllRanks(3);
  SparseAllReduce reduce(own_);
  static StreamHandle callers = CudaBackend().CreateStream();
  for (int round = 0; round < 10; ++round) {
    const Tensor late = Tensor::Zeros(mine.values.shape(), mine.values.options());
    Synchronize(Device::kCuda);
    if (late.elements() > 0)
      CudaBackend().Copy(late.bytes(), mine.values.bytes(), late.byte_size(), callers);
    DLManagedTensor* const lent = LendDLTensor(late);
    const ForeignStreamScope scope(callers);
    EXPECT_EQ(CurrentStream(Device::kCuda), callers);
    const auto sums =
        AllReduceCoo(reduce, {{kTableRows, mine.ids, BorrowDLTensor(lent->dl_tensor)}});
    EXPECT_EQ(Dense(sums[0]), expected);
    lent->deleter(lent);
  }
}

}  // namespace
}  // namespace lockstep
