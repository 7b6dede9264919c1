#include "runtime/data/sampling.h"
#include "tests/support/support.h"

namespace lockstep {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

TEST(FeatureDatasetTest, TakesRowsOfEachKindAndNamesWhatDoesNotFit) {
  const Ragged text(Tensor::FromVector<int64_t>({5, 6, 7}), Tensor::FromVector<int64_t>({1, 0, 2}));
  const Tensor dense = Tensor::FromVector<float>({1, 0, 0, 2, 3, 4}, {3, 2});
  const FeatureDataset data({{"dense", dense}, {"csr", ToCsr(dense)}, {"text", text}});
  const Batch batch = data.Take(Tensor::FromVector<int64_t>({2, 0}));
  EXPECT_THAT(Values(batch.features["dense"]), ElementsAre(3, 4, 1, 0));
  EXPECT_THAT(Values(batch.features["csr"]), ElementsAre(3, 4, 1, 0));
  EXPECT_THAT(Values(batch.features.sequences("text").values()), ElementsAre(6, 7, 5));
  EXPECT_THAT(Values(data.Lengths(NumbersIn({0, 3}))), ElementsAre(1, 0, 2));
  EXPECT_NE(
      data.Fingerprint(),
      FeatureDataset({{"dense", dense + 1}, {"csr", ToCsr(dense)}, {"text", text}}).Fingerprint());

  EXPECT_THAT(ErrorOf([&] { batch.features["txet"]; }), HasSubstr("The data has dense, csr, text"));
  EXPECT_THAT(ErrorOf([&] { FeatureDataset({{"a", dense}, {"b", Transpose(dense)}}); }),
              HasSubstr("\"b\" has 2 rows, and \"a\" has 3"));
  EXPECT_THAT(ErrorOf([&] { FeatureDataset({{"a", dense}, {"a", dense}}); }),
              HasSubstr("two features"));
  EXPECT_THAT(
      ErrorOf([&] { FeatureDataset({{"a", dense}}, {}, Tensor::FromVector<float>({1, -1, 1})); }),
      HasSubstr("sample 1 has the weight -1"));
}

}  // namespace
}  // namespace lockstep
