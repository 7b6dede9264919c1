#include "tests/support/support.h"

namespace lockstep {
namespace {

using testing::HasSubstr;

TEST(AverageTest, MovesWeightsCopiesBuffersAndRefusesAnotherModel) {
  const auto make = [](double value) {
    const Module model({.device = TestDevice()});
    model.Parameter("weight", Tensor::Full({1}, value));
    model.Buffer("count", Tensor::Full({1}, value, {DType::kInt64}));
    return model;
  };
  const Module average = make(8);
  AverageInto(average, make(4), 0.75);
  EXPECT_EQ(average.state()[0].tensor.item(), 7);
  EXPECT_EQ(average.state()[1].tensor.item(), 4);
  EXPECT_THAT(ErrorOf([&] { AverageInto(average, Module(), 0.5); }),
              HasSubstr("where the model has nothing"));
}

}  // namespace
}  // namespace lockstep
