#include "ops/device/activity.h"
#include "ops/device/allocator.h"
#include "ops/device/stream.h"
#include "tests/support/support.h"

namespace lockstep {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

TEST(TensorTest, HoldsEveryType) {
  for (const DType dtype : {DType::kFloat32, DType::kFloat64, DType::kInt32, DType::kInt64}) {
    EXPECT_THAT(Values(Tensor::Full({3}, 7, {dtype, TestDevice()})), ElementsAre(7, 7, 7));
    EXPECT_EQ(Tensor::Zeros({}, {dtype, TestDevice()}).item(), 0);
  }
}

TEST(TensorTest, ViewsShareMemoryAndClonesDoNot) {
  const Tensor whole = Floats({1, 2, 3, 4});
  const Tensor clone = whole.Clone();
  whole.View({2}, 1).CopyFrom(Tensor::FromVector<float>({8, 9}));
  EXPECT_THAT(Values(whole), ElementsAre(1, 8, 9, 4));
  EXPECT_THAT(Values(clone), ElementsAre(1, 2, 3, 4));
}

TEST(TensorTest, MisuseIsNamed) {
  EXPECT_THAT(ErrorOf([] { Tensor::FromVector<float>({1, 2, 3}, {2, 2}); }), HasSubstr("3 values"));
  EXPECT_THAT(ErrorOf([] { Floats({1, 2}).View({2}, 1); }), HasSubstr("outside float32 [2]"));
  EXPECT_THAT(ErrorOf([] { Floats({1, 2}).item(); }), HasSubstr("not a single element"));
  EXPECT_THAT(ErrorOf([] { Floats({1}).ToVector<int64_t>(); }), HasSubstr("as int64"));
  EXPECT_THAT(ErrorOf([] { Tensor().shape(); }), HasSubstr("undefined"));
  EXPECT_THAT(ErrorOf([] { Tensor::Empty({2, -1}); }), HasSubstr("negative"));
  EXPECT_THAT(ErrorOf([] { Tensor::Empty({int64_t{1} << 40, int64_t{1} << 40}); }),
              HasSubstr("2^63"));
}

TEST(DeviceTest, AnAbsentGpuIsAnErrorAndNoFallback) {
  const std::string error = ErrorOf([] { Tensor::Zeros({1}, {.device = Device::kCuda}); });
  EXPECT_THAT(error, HasSubstr(GpuCount() > 0 ? "no error" : "a CUDA GPU is needed"));
}

TEST(AllocatorTest, ReusesBlocksForSimilarSizes) {
  Allocate(TestDevice(), 1'000'000);
  const PoolStatistics before = StatisticsOfPool(TestDevice());
  const int64_t allocations = ActivitySoFar().allocations;
  for (size_t bytes = 950'000; bytes < 1'000'000; bytes += 1'000) {
    EXPECT_EQ(reinterpret_cast<uintptr_t>(Allocate(TestDevice(), bytes).get()) % 64, 0);
  }
  EXPECT_EQ(ActivitySoFar().allocations, allocations);
  EXPECT_EQ(StatisticsOfPool(TestDevice()).bytes_in_use, before.bytes_in_use);
}

TEST(AllocatorTest, NamesTheSizeThatDoesNotFit) {
  EXPECT_THAT(ErrorOf([] { Allocate(TestDevice(), size_t{1} << 50); }),
              HasSubstr("asked for 1073741824 MiB"));
  EXPECT_EQ(Sum(Floats({1, 2})).item(), 3);
}

TEST(StreamTest, ASecondStreamSeesEarlierWorkAndIsSeenAfterJoining) {
  const Tensor source = Tensor::Full({1 << 20}, 1, {.device = TestDevice()}) + 1;
  const Tensor copy = Tensor::Zeros(source.shape(), source.options());
  const Stream stream(TestDevice());
  stream.FollowCurrent();
  {
    const StreamScope scope(stream);
    copy.CopyFrom(source);
  }
  stream.JoinCurrent();
  EXPECT_EQ(Sum(copy).item(), 2 << 20);
}

}  // namespace
}  // namespace lockstep
