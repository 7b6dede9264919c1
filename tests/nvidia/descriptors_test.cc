// The real cuDNN and cuSPARSE check descriptors with no GPU. What takes a handle needs one, so the
// choice of algorithms and the sizes of workspaces are not checked here.

#include <array>
#include <cstdint>
#include <tuple>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "ops/conv/cudnn/convolution_descriptors.h"
#include "ops/rnn/cudnn/rnn_descriptors.h"
#include "ops/rnn/cudnn_limits.h"
#include "ops/sparse/cusparse/sparse_descriptors.h"

namespace lockstep {
namespace {

using testing::ElementsAre;
using testing::ElementsAreArray;
using testing::HasSubstr;
using testing::ThrowsMessage;

// Images are [batch, height, width, channels], and cuDNN lists sizes with the channels second.
void ExpectImages(cudnnTensorDescriptor_t images, int64_t batch, kernels::ImageSizes image) {
  const auto [height, width, channels] = image;
  cudnnDataType_t type{};
  int rank = 0;
  std::array<int, 4> sizes{};
  std::array<int, 4> strides{};
  cudnn::Check(cudnnGetTensorNdDescriptor(images, 4, &type, &rank, sizes.data(), strides.data()));
  EXPECT_EQ(std::tuple(type, rank), std::tuple(CUDNN_DATA_FLOAT, 4));
  EXPECT_THAT(sizes, ElementsAre(batch, channels, height, width));
  EXPECT_THAT(strides, ElementsAre(height * width * channels, 1, width * channels, channels));
  size_t bytes = 0;
  cudnn::Check(cudnnGetTensorSizeInBytes(images, &bytes));
  EXPECT_EQ(bytes, batch * height * width * channels * sizeof(float));
}

void ExpectConvolution(const kernels::Windows& w) {
  const cudnn::ConvolutionDescriptors made(w);
  ExpectImages(made.in.get(), w.batch, w.in);
  ExpectImages(made.out.get(), w.batch, w.out);

  std::array<int, 4> sizes{};
  cudnn::Check(cudnnGetConvolutionNdForwardOutputDim(made.sliding.get(), made.in.get(),
                                                     made.weight.get(), 4, sizes.data()));
  EXPECT_THAT(sizes, ElementsAre(w.batch, w.out.channels, w.out.height, w.out.width));

  cudnnDataType_t type{};
  cudnnTensorFormat_t format{};
  int rank = 0;
  cudnn::Check(
      cudnnGetFilterNdDescriptor(made.weight.get(), 4, &type, &format, &rank, sizes.data()));
  EXPECT_EQ(std::tuple(type, format, rank), std::tuple(CUDNN_DATA_FLOAT, CUDNN_TENSOR_NHWC, 4));
  EXPECT_THAT(sizes, ElementsAre(w.out.channels, w.in.channels, w.height, w.width));

  std::array<int, 2> unused{};
  cudnnConvolutionMode_t mode{};
  cudnn::Check(cudnnGetConvolutionNdDescriptor(made.sliding.get(), 2, &rank, unused.data(),
                                               unused.data(), unused.data(), &mode, &type));
  EXPECT_EQ(std::tuple(mode, type), std::tuple(CUDNN_CROSS_CORRELATION, CUDNN_DATA_FLOAT));
}

TEST(ConvolutionDescriptorsTest, CudnnAgreesOnLayoutsAndOnTheSizeOfTheOutput) {
  int checked = 0;
  for (const kernels::ImageSizes in :
       {kernels::ImageSizes{1, 1, 1}, {5, 8, 3}, {28, 28, 1}, {224, 223, 64}}) {
    for (const auto& [height, width] : {std::pair(1, 1), {3, 3}, {2, 5}, {7, 7}}) {
      for (const int64_t stride : {1, 2, 3, 9}) {
        for (const int64_t padding : {0, 1, 4}) {
          const int64_t down = in.height + 2 * padding - height;
          const int64_t across = in.width + 2 * padding - width;
          if (down < 0 || across < 0) continue;
          SCOPED_TRACE(absl::StrCat(in.height, " by ", in.width, ", window ", height, " by ", width,
                                    ", stride ", stride, ", padding ", padding));
          ExpectConvolution({.batch = checked++ % 2 == 0 ? 1 : 128,
                             .in = in,
                             .out = {down / stride + 1, across / stride + 1, 10},
                             .height = height,
                             .width = width,
                             .stride = stride,
                             .padding = padding});
        }
      }
    }
  }
  EXPECT_GT(checked, 150);
}

TEST(ConvolutionDescriptorsTest, ImagesOfTooManyElementsAreRefusedWithTheCause) {
  const auto pointwise = [](int64_t batch) {
    return kernels::Windows{batch, {128, 128, 64}, {128, 128, 64}, 1, 1, 1, 0};
  };
  ExpectConvolution(pointwise(2047));
  EXPECT_THAT([&] { ExpectConvolution(pointwise(2048)); },
              ThrowsMessage<Error>(HasSubstr("below 2^31, not 2147483648")));
}

void ExpectPacked(cudnnRNNDataDescriptor_t data, cudnnDataType_t wanted_type,
                  const std::vector<int64_t>& wanted_lengths, int64_t wanted_width) {
  cudnnDataType_t type{};
  cudnnRNNDataLayout_t layout{};
  int longest = 0;
  int sequences = 0;
  int width = 0;
  std::vector<int> lengths(wanted_lengths.size());
  double fill = 0;
  cudnn::Check(cudnnGetRNNDataDescriptor(data, &type, &layout, &longest, &sequences, &width,
                                         static_cast<int>(lengths.size()), lengths.data(), &fill));
  EXPECT_EQ(std::tuple(type, layout),
            std::tuple(wanted_type, CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_PACKED));
  EXPECT_THAT((std::array{longest, sequences, width}),
              ElementsAre(wanted_lengths.front(), wanted_lengths.size(), wanted_width));
  EXPECT_THAT(lengths, ElementsAreArray(wanted_lengths));
}

void ExpectRnn(const cudnn::RnnSizes& sizes) {
  const auto dropout = cudnn::Create(cudnnCreateDropoutDescriptor, cudnnDestroyDropoutDescriptor);
  const cudnn::RnnDescriptors made(sizes, dropout.get());
  const bool is_float = sizes.dtype == DType::kFloat32;
  const cudnnDataType_t wanted_type = is_float ? CUDNN_DATA_FLOAT : CUDNN_DATA_DOUBLE;
  ExpectPacked(made.x.get(), wanted_type, sizes.lengths, sizes.inputs);
  ExpectPacked(made.y.get(), wanted_type, sizes.lengths, sizes.directions * sizes.hidden);

  cudnnRNNMode_t cell{};
  cudnnRNNBiasMode_t biases{};
  cudnnDirectionMode_t directions{};
  cudnnDataType_t type{};
  cudnnDataType_t sums{};
  cudnnMathType_t math{};
  int inputs = 0;
  int hidden = 0;
  int projected = 0;
  int layers = 0;
  cudnn::Check(cudnnGetRNNDescriptor_v8(made.rnn.get(), nullptr, &cell, &biases, &directions,
                                        nullptr, &type, &sums, &math, &inputs, &hidden, &projected,
                                        &layers, nullptr, nullptr));
  EXPECT_EQ(cell, sizes.cell);
  EXPECT_EQ(biases, CUDNN_RNN_DOUBLE_BIAS);
  EXPECT_EQ(directions == CUDNN_BIDIRECTIONAL, sizes.directions == 2);
  EXPECT_EQ(std::tuple(type, sums), std::tuple(wanted_type, wanted_type));
  EXPECT_TRUE(!is_float || math == CUDNN_FMA_MATH);
  EXPECT_THAT((std::array{inputs, hidden, projected, layers}),
              ElementsAre(sizes.inputs, sizes.hidden, sizes.hidden, 1));

  int rank = 0;
  std::array<int, 3> extents{};
  std::array<int, 3> strides{};
  cudnn::Check(cudnnGetTensorNdDescriptor(made.state.get(), 3, &type, &rank, extents.data(),
                                          strides.data()));
  EXPECT_EQ(std::tuple(type, rank), std::tuple(wanted_type, 3));
  EXPECT_THAT(extents, ElementsAre(sizes.directions, sizes.lengths.size(), sizes.hidden));
  EXPECT_THAT(strides, ElementsAre(sizes.lengths.size() * sizes.hidden, sizes.hidden, 1));
}

TEST(RnnDescriptorsTest, CudnnTakesEachCellTypeAndSize) {
  for (const cudnnRNNMode_t cell : {CUDNN_LSTM, CUDNN_GRU, CUDNN_RNN_TANH, CUDNN_RNN_RELU}) {
    for (const DType dtype : {DType::kFloat32, DType::kFloat64}) {
      for (const int64_t directions : {1, 2}) {
        SCOPED_TRACE(absl::StrCat("cell ", cell, ", ", NameOf(dtype), ", directions ", directions));
        ExpectRnn({cell, dtype, directions, 1, 1, {1}});
        ExpectRnn({cell, dtype, directions, 3, 19, {7, 7, 2, 1}});
        ExpectRnn({cell, dtype, directions, 300, 4096, std::vector<int64_t>(256, 128)});
        ExpectRnn({cell, dtype, directions, 2, 8, std::vector<int64_t>(70'000, 1)});
      }
    }
  }
}

TEST(RnnDescriptorsTest, CudnnRefusesWhatRunPackedKeepsFromIt) {
  const auto describe = [](const std::vector<int64_t>& lengths) {
    ExpectRnn({CUDNN_LSTM, DType::kFloat32, 1, 2, 3, lengths});
  };
  describe({cudnn::kLongestSequence, 1});
  EXPECT_THAT([&] { describe({cudnn::kLongestSequence + 1, 1}); },
              ThrowsMessage<Error>(HasSubstr("NOT_SUPPORTED")));
  EXPECT_THAT([&] { describe({3, 1, 2}); }, ThrowsMessage<Error>(HasSubstr("BAD_PARAM")));
}

class SparseDescriptorsTest : public testing::TestWithParam<DType> {
 protected:
  // Both sides of the limit of 32-bit indices, in each of the three sizes.
  std::vector<cusparse::Matrix> Matrices() {
    constexpr int64_t kMost = INT32_MAX;
    std::vector<cusparse::Matrix> matrices;
    for (const auto& [rows, columns, entries] :
         std::vector<std::array<int64_t, 3>>{{1, 1, 1},
                                             {3, 5, 15},
                                             {8192, 1 << 24, 300'000},
                                             {kMost, 2, 9},
                                             {kMost + 1, 2, 9},
                                             {2, kMost, 9},
                                             {2, kMost + 1, 9},
                                             {1 << 20, 1 << 20, kMost},
                                             {1 << 20, 1 << 20, kMost + 1}})
      matrices.push_back({rows, columns, entries, GetParam(), &values_});
    return matrices;
  }

  static cudaDataType WantedType() {
    return GetParam() == DType::kFloat32 ? CUDA_R_32F : CUDA_R_64F;
  }

  // Only their addresses are used.
  double values_ = 0;
  int64_t rows_ = 0;
  int64_t columns_ = 0;
};

INSTANTIATE_TEST_SUITE_P(Types, SparseDescriptorsTest,
                         testing::Values(DType::kFloat32, DType::kFloat64));

TEST_P(SparseDescriptorsTest, CooHasNarrowIndicesWhereverTheyAreEnough) {
  std::vector<int> bits;
  for (const cusparse::Matrix& m : Matrices()) {
    cusparse::Matrix got{};
    void* rows = nullptr;
    void* columns = nullptr;
    cusparseIndexType_t index = CUSPARSE_INDEX_16U;
    cusparseIndexBase_t base{};
    cudaDataType type{};
    cusparse::Check(cusparseCooGet(cusparse::DescribeCoo(m, &rows_, &columns_).get(), &got.rows,
                                   &got.columns, &got.entries, &rows, &columns, &got.values, &index,
                                   &base, &type));
    EXPECT_EQ(std::tie(got.rows, got.columns, got.entries), std::tie(m.rows, m.columns, m.entries));
    EXPECT_THAT((std::array{rows, columns, got.values}), ElementsAre(&rows_, &columns_, &values_));
    EXPECT_EQ(std::tuple(base, type), std::tuple(CUSPARSE_INDEX_BASE_ZERO, WantedType()));
    bits.push_back(index == CUSPARSE_INDEX_32I ? 32 : 64);
    EXPECT_EQ(bits.back(), 8 * SizeOf(cusparse::CooIndexType(m)));
  }
  EXPECT_THAT(bits, ElementsAre(32, 32, 32, 32, 64, 32, 64, 32, 64));
}

TEST_P(SparseDescriptorsTest, CsrHasWideIndices) {
  for (const cusparse::Matrix& m : Matrices()) {
    cusparse::Matrix got{};
    void* offsets = nullptr;
    void* columns = nullptr;
    cusparseIndexType_t offset_type = CUSPARSE_INDEX_16U;
    cusparseIndexType_t column_type = CUSPARSE_INDEX_16U;
    cusparseIndexBase_t base{};
    cudaDataType type{};
    cusparse::Check(cusparseCsrGet(cusparse::DescribeCsr(m, &rows_, &columns_).get(), &got.rows,
                                   &got.columns, &got.entries, &offsets, &columns, &got.values,
                                   &offset_type, &column_type, &base, &type));
    EXPECT_EQ(std::tie(got.rows, got.columns, got.entries), std::tie(m.rows, m.columns, m.entries));
    EXPECT_THAT((std::array{offsets, columns, got.values}),
                ElementsAre(&rows_, &columns_, &values_));
    EXPECT_EQ(
        std::tuple(offset_type, column_type, base, type),
        std::tuple(CUSPARSE_INDEX_64I, CUSPARSE_INDEX_64I, CUSPARSE_INDEX_BASE_ZERO, WantedType()));
  }
}

TEST_P(SparseDescriptorsTest, DenseIsRowMajorWithNoGaps) {
  for (const cusparse::Matrix& m : Matrices()) {
    cusparse::Matrix got{};
    int64_t pitch = 0;
    cudaDataType type{};
    cusparseOrder_t order = CUSPARSE_ORDER_COL;
    cusparse::Check(cusparseDnMatGet(cusparse::DescribeDense(m).get(), &got.rows, &got.columns,
                                     &pitch, &got.values, &type, &order));
    EXPECT_EQ(std::tie(got.rows, got.columns, pitch, got.values),
              std::tie(m.rows, m.columns, m.columns, m.values));
    EXPECT_EQ(std::tuple(type, order), std::tuple(WantedType(), CUSPARSE_ORDER_ROW));
  }
}

TEST_P(SparseDescriptorsTest, ARefusalBecomesAnError) {
  const cusparse::Matrix overfull{3, 3, 10, GetParam(), &values_};
  EXPECT_THAT([&] { cusparse::DescribeCoo(overfull, &rows_, &columns_); },
              ThrowsMessage<Error>(HasSubstr("cuSPARSE failed: invalid value")));
}

}  // namespace
}  // namespace lockstep

int main(int argc, char** argv) {
  testing::InitGoogleMock(&argc, argv);
  return RUN_ALL_TESTS();
}
