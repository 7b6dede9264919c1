#include "ops/conv/cudnn/convolution_descriptors.h"

namespace lockstep::cudnn {
namespace {

Descriptor<cudnnTensorStruct> DescribeImages(int64_t batch, kernels::ImageSizes image) {
  Narrow(batch * image.height * image.width * image.channels);
  auto images = NewTensorDescriptor();
  Check(cudnnSetTensor4dDescriptor(images.get(), CUDNN_TENSOR_NHWC, CUDNN_DATA_FLOAT, Narrow(batch),
                                   Narrow(image.channels), Narrow(image.height),
                                   Narrow(image.width)));
  return images;
}

}  // namespace

ConvolutionDescriptors::ConvolutionDescriptors(const kernels::Windows& windows)
    : in(DescribeImages(windows.batch, windows.in)),
      out(DescribeImages(windows.batch, windows.out)) {
  Check(cudnnSetFilter4dDescriptor(weight.get(), CUDNN_DATA_FLOAT, CUDNN_TENSOR_NHWC,
                                   Narrow(windows.out.channels), Narrow(windows.in.channels),
                                   Narrow(windows.height), Narrow(windows.width)));
  const int padding = Narrow(windows.padding);
  const int stride = Narrow(windows.stride);
  Check(cudnnSetConvolution2dDescriptor(sliding.get(), padding, padding, stride, stride, 1, 1,
                                        CUDNN_CROSS_CORRELATION, CUDNN_DATA_FLOAT));
}

}  // namespace lockstep::cudnn
