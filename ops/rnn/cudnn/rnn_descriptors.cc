#include "ops/rnn/cudnn/rnn_descriptors.h"

namespace lockstep::cudnn {

RnnDescriptors::RnnDescriptors(const RnnSizes& sizes, cudnnDropoutDescriptor_t dropout) {
  const cudnnDataType_t type =
      sizes.dtype == DType::kFloat32 ? CUDNN_DATA_FLOAT : CUDNN_DATA_DOUBLE;
  const int sequences = Narrow(std::ssize(sizes.lengths));
  const int hidden = Narrow(sizes.hidden);
  // FMA_MATH keeps float32 products from being rounded to TF32.
  Check(cudnnSetRNNDescriptor_v8(
      rnn.get(), CUDNN_RNN_ALGO_STANDARD, sizes.cell, CUDNN_RNN_DOUBLE_BIAS,
      sizes.directions == 2 ? CUDNN_BIDIRECTIONAL : CUDNN_UNIDIRECTIONAL, CUDNN_LINEAR_INPUT, type,
      type, type == CUDNN_DATA_FLOAT ? CUDNN_FMA_MATH : CUDNN_DEFAULT_MATH, Narrow(sizes.inputs),
      hidden, hidden, /*numLayers=*/1, dropout, CUDNN_RNN_PADDED_IO_DISABLED));

  lengths.reserve(sequences);
  for (const int64_t length : sizes.lengths) lengths.push_back(Narrow(length));
  const auto describe = [&](cudnnRNNDataDescriptor_t data, int64_t width) {
    Check(cudnnSetRNNDataDescriptor(data, type, CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_PACKED,
                                    lengths.front(), sequences, Narrow(width), lengths.data(),
                                    nullptr));
  };
  describe(x.get(), sizes.inputs);
  describe(y.get(), sizes.directions * hidden);

  const int extents[] = {Narrow(sizes.directions), sequences, hidden};
  const int strides[] = {Narrow(int64_t{sequences} * hidden), hidden, 1};
  Check(cudnnSetTensorNdDescriptor(state.get(), type, 3, extents, strides));
}

}  // namespace lockstep::cudnn
