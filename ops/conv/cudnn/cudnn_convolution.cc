#include <array>
#include <map>
#include <optional>
#include <span>
#include <tuple>

#include "ops/conv/conv_kernels.h"
#include "ops/engine/allocator.h"
#include "ops/engine/precision_scope.h"
#include "ops/primitives/cuda/cudnn_handles.h"
#include "ops/primitives/cuda/queue.h"

namespace lockstep::cuda {
namespace {

using cudnn::Descriptor;
using cudnn::Handle;
using cudnn::Narrow;
using kernels::ConvolutionPass;

// A pass for one set of sizes.
class Plan {
 public:
  Plan(ConvolutionPass pass, const kernels::Windows& w, bool keeps_float32)
      : keeps_float32_(keeps_float32), in_(Images(w.batch, w.in)), out_(Images(w.batch, w.out)) {
    cudnn::Check(cudnnSetFilter4dDescriptor(weight_.get(), CUDNN_DATA_FLOAT, CUDNN_TENSOR_NHWC,
                                            Narrow(w.out.channels), Narrow(w.in.channels),
                                            Narrow(w.height), Narrow(w.width)));
    cudnn::Check(cudnnSetConvolution2dDescriptor(
        sliding_.get(), Narrow(w.padding), Narrow(w.padding), Narrow(w.stride), Narrow(w.stride), 1,
        1, CUDNN_CROSS_CORRELATION, CUDNN_DATA_FLOAT));
    UseMathOf(CUDNN_DEFAULT_MATH);
    if (pass == ConvolutionPass::kOutput) {
      Choose<cudnnConvolutionFwdAlgoPerf_t>(cudnnGetConvolutionForwardAlgorithm_v7,
                                            cudnnGetConvolutionForwardWorkspaceSize, in_.get(),
                                            weight_.get(), out_.get());
    } else if (pass == ConvolutionPass::kInputGradient) {
      Choose<cudnnConvolutionBwdDataAlgoPerf_t>(cudnnGetConvolutionBackwardDataAlgorithm_v7,
                                                cudnnGetConvolutionBackwardDataWorkspaceSize,
                                                weight_.get(), out_.get(), in_.get());
    } else {
      Choose<cudnnConvolutionBwdFilterAlgoPerf_t>(cudnnGetConvolutionBackwardFilterAlgorithm_v7,
                                                  cudnnGetConvolutionBackwardFilterWorkspaceSize,
                                                  in_.get(), out_.get(), weight_.get());
    }
  }

  void Run(const kernels::Convolution<float>& k) const {
    const float one = 1;
    const float zero = 0;
    const auto work = Allocate(Device::kCuda, work_bytes_);
    if (k.pass == ConvolutionPass::kOutput) {
      cudnn::Check(cudnnConvolutionForward(Handle(), &one, in_.get(), k.in, weight_.get(), k.weight,
                                           sliding_.get(),
                                           static_cast<cudnnConvolutionFwdAlgo_t>(algorithm_),
                                           work.get(), work_bytes_, &zero, out_.get(), k.out));
    } else if (k.pass == ConvolutionPass::kInputGradient) {
      cudnn::Check(cudnnConvolutionBackwardData(
          Handle(), &one, weight_.get(), k.weight, out_.get(), k.out, sliding_.get(),
          static_cast<cudnnConvolutionBwdDataAlgo_t>(algorithm_), work.get(), work_bytes_, &zero,
          in_.get(), k.in));
    } else {
      cudnn::Check(cudnnConvolutionBackwardFilter(
          Handle(), &one, in_.get(), k.in, out_.get(), k.out, sliding_.get(),
          static_cast<cudnnConvolutionBwdFilterAlgo_t>(algorithm_), work.get(), work_bytes_, &zero,
          weight_.get(), k.weight));
    }
  }

 private:
  static Descriptor<cudnnTensorStruct> Images(int64_t batch, kernels::ImageSizes image) {
    Narrow(batch * image.height * image.width * image.channels);
    auto images = cudnn::NewTensorDescriptor();
    cudnn::Check(cudnnSetTensor4dDescriptor(images.get(), CUDNN_TENSOR_NHWC, CUDNN_DATA_FLOAT,
                                            Narrow(batch), Narrow(image.channels),
                                            Narrow(image.height), Narrow(image.width)));
    return images;
  }

  // Of those that repeat their bits, the first in cuDNN's own ranking that needs little memory, or
  // else the one that needs least. Timing them could choose another in each run.
  template <typename Candidate>
  void Choose(auto rank, auto measure, auto first, auto second, auto result) {
    constexpr size_t kFewWorkBytes = size_t{1} << 30;
    std::array<Candidate, 16> candidates{};
    int count = 0;
    cudnn::Check(rank(Handle(), first, second, sliding_.get(), result, candidates.size(), &count,
                      candidates.data()));
    std::optional<Candidate> best;
    for (Candidate candidate : std::span(candidates).first(count)) {
      if (candidate.status != CUDNN_STATUS_SUCCESS || candidate.determinism != CUDNN_DETERMINISTIC)
        continue;
      UseMathOf(candidate.mathType);
      if (measure(Handle(), first, second, sliding_.get(), result, candidate.algo,
                  &candidate.memory) != CUDNN_STATUS_SUCCESS)
        continue;
      if (!best.has_value() || candidate.memory < best->memory) best = candidate;
      if (candidate.memory <= kFewWorkBytes) break;
    }
    if (!best.has_value())
      throw Failure("Convolve: cuDNN has no algorithm for these sizes that repeats its bits");
    UseMathOf(best->mathType);
    algorithm_ = best->algo;
    work_bytes_ = best->memory;
  }

  // cuDNN ranks pairs of an algorithm and a math type. All but one of those may round to TF32.
  void UseMathOf(cudnnMathType_t ranked) {
    cudnn::Check(
        cudnnSetConvolutionMathType(sliding_.get(), keeps_float32_ ? CUDNN_FMA_MATH : ranked));
  }

  bool keeps_float32_;
  Descriptor<cudnnTensorStruct> in_;
  Descriptor<cudnnTensorStruct> out_;
  Descriptor<cudnnFilterStruct> weight_ =
      cudnn::Create(cudnnCreateFilterDescriptor, cudnnDestroyFilterDescriptor);
  Descriptor<cudnnConvolutionStruct> sliding_ =
      cudnn::Create(cudnnCreateConvolutionDescriptor, cudnnDestroyConvolutionDescriptor);
  int algorithm_ = 0;
  size_t work_bytes_ = 0;
};

}  // namespace

void Run(Queue /*queue*/, const kernels::Convolution<float>& k) {
  thread_local std::map<std::tuple<ConvolutionPass, kernels::Windows, bool>, Plan> plans;
  const bool keeps_float32 = internal::CurrentPrecision() == Precision::kFloat32;
  plans.try_emplace({k.pass, k.windows, keeps_float32}, k.pass, k.windows, keeps_float32)
      .first->second.Run(k);
}

template void Enter(StreamHandle, const kernels::Convolution<float>&);

}  // namespace lockstep::cuda
