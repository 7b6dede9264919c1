#include <dlpack/dlpack.h>

#include "tests/support/support.h"

namespace lockstep {
namespace {

class DLPackTest : public testing::Test {
 protected:
  std::string Refusal() {
    return ErrorOf([&] { FromDLPack(&lent_); });
  }

  std::vector<double> values_ = {0, 1, 2, 3, 4, 5, 6};
  std::vector<int64_t> sizes_ = {2, 1, 3};
  std::vector<int64_t> strides_ = {3, 99, 1};
  int returns_ = 0;
  DLManagedTensorVersioned lent_{
      .version = {1, 0},
      .manager_ctx = &returns_,
      .deleter = [](DLManagedTensorVersioned* self) { ++*static_cast<int*>(self->manager_ctx); },
      .dl_tensor = {
          values_.data(), {kDLCPU, 0}, 3, {kDLFloat, 64, 1}, sizes_.data(), strides_.data(), 8}};
};

TEST_F(DLPackTest, MemoryIsSharedAndGoesBackWithItsLastView) {
  {
    const Tensor row = FromDLPack(&lent_).View({3}, 3);
    values_[4] = 40;
    EXPECT_THAT(Values(row), testing::ElementsAre(40, 5, 6));
    EXPECT_EQ(returns_, 0);
  }
  EXPECT_EQ(returns_, 1);
}

TEST_F(DLPackTest, TheOlderStructMayHaveNoStridesOrDeleter) {
  DLManagedTensor older{.dl_tensor = lent_.dl_tensor};
  older.dl_tensor.strides = nullptr;
  EXPECT_EQ(FromDLPack(&older).Describe(), "float64 [2, 1, 3] on cpu");
}

TEST_F(DLPackTest, ARefusedTensorStaysTheCallers) {
  lent_.dl_tensor.byte_offset = 4;
  EXPECT_THAT(Refusal(), testing::HasSubstr("not aligned"));
  strides_[2] = 2;
  EXPECT_THAT(Refusal(), testing::HasSubstr("make the tensor contiguous"));
  lent_.dl_tensor.device.device_type = kDLROCM;
  EXPECT_THAT(Refusal(), testing::HasSubstr("neither the CPU nor CUDA"));
  lent_.dl_tensor.dtype.bits = 16;
  EXPECT_THAT(Refusal(), testing::HasSubstr("16 bits is not"));
  lent_.version.major = 2;
  EXPECT_THAT(Refusal(), testing::HasSubstr("version 2"));
  EXPECT_EQ(returns_, 0);
}

TEST_F(DLPackTest, AnExportOutlivesItsTensorAndComesBackWithNoCopy) {
  for (const DType dtype : {DType::kFloat32, DType::kFloat64, DType::kInt32, DType::kInt64}) {
    DLManagedTensorVersioned* const exported = ToDLPack(Cast(Floats({1, 2, 3, 4}, {2, 2}), dtype));
    EXPECT_EQ(exported->dl_tensor.dtype.code, IsFloating(dtype) ? kDLFloat : kDLInt);
    EXPECT_EQ(exported->dl_tensor.strides[0], 2);
    const Tensor back = FromDLPack(exported);
    EXPECT_EQ(back.bytes(), exported->dl_tensor.data);
    EXPECT_TRUE(SameBits(back, Cast(Floats({1, 2, 3, 4}, {2, 2}), dtype)));
  }
  EXPECT_EQ(FromDLPack(ToDLPack(Tensor::Full({}, 7))).item(), 7);
  EXPECT_EQ(FromDLPack(ToDLPack(Tensor::Empty({0, 3}))).shape(), Shape({0, 3}));
  EXPECT_THAT(ErrorOf([] { ToDLPack(ToCsr(Floats({1}, {1, 1}))); }),
              testing::HasSubstr("ToDLPack"));
}

}  // namespace
}  // namespace lockstep
