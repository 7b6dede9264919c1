#include <array>
#include <map>
#include <optional>
#include <span>
#include <tuple>

#include "ops/conv/cudnn/convolution_descriptors.h"
#include "ops/device/allocator.h"
#include "ops/device/precision_scope.h"
#include "ops/primitives/cuda/queue.h"

namespace lockstep::cuda {
namespace {

using cudnn::Handle;
using kernels::ConvolutionPass;

// The descriptors and chosen algorithm for one pass of a convolution of one set of sizes.
class Plan {
 public:
  Plan(ConvolutionPass pass, const kernels::Windows& w, bool keeps_float32)
      : keeps_float32_(keeps_float32), layout_(w) {
    UseMathOf(CUDNN_DEFAULT_MATH);
    if (pass == ConvolutionPass::kOutput) {
      Choose<cudnnConvolutionFwdAlgoPerf_t>(
          cudnnGetConvolutionForwardAlgorithm_v7, cudnnGetConvolutionForwardWorkspaceSize,
          layout_.in.get(), layout_.weight.get(), layout_.out.get());
    } else if (pass == ConvolutionPass::kInputGradient) {
      Choose<cudnnConvolutionBwdDataAlgoPerf_t>(
          cudnnGetConvolutionBackwardDataAlgorithm_v7, cudnnGetConvolutionBackwardDataWorkspaceSize,
          layout_.weight.get(), layout_.out.get(), layout_.in.get());
    } else {
      Choose<cudnnConvolutionBwdFilterAlgoPerf_t>(cudnnGetConvolutionBackwardFilterAlgorithm_v7,
                                                  cudnnGetConvolutionBackwardFilterWorkspaceSize,
                                                  layout_.in.get(), layout_.out.get(),
                                                  layout_.weight.get());
    }
  }

  void Run(const kernels::Convolution<float>& k) const {
    const float one = 1;
    const float zero = 0;
    const auto work = Allocate(Device::kCuda, work_bytes_);
    if (k.pass == ConvolutionPass::kOutput) {
      cudnn::Check(cudnnConvolutionForward(
          Handle(), &one, layout_.in.get(), k.in, layout_.weight.get(), k.weight,
          layout_.sliding.get(), static_cast<cudnnConvolutionFwdAlgo_t>(algorithm_), work.get(),
          work_bytes_, &zero, layout_.out.get(), k.out));
    } else if (k.pass == ConvolutionPass::kInputGradient) {
      cudnn::Check(cudnnConvolutionBackwardData(
          Handle(), &one, layout_.weight.get(), k.weight, layout_.out.get(), k.out,
          layout_.sliding.get(), static_cast<cudnnConvolutionBwdDataAlgo_t>(algorithm_), work.get(),
          work_bytes_, &zero, layout_.in.get(), k.in));
    } else {
      cudnn::Check(cudnnConvolutionBackwardFilter(
          Handle(), &one, layout_.in.get(), k.in, layout_.out.get(), k.out, layout_.sliding.get(),
          static_cast<cudnnConvolutionBwdFilterAlgo_t>(algorithm_), work.get(), work_bytes_, &zero,
          layout_.weight.get(), k.weight));
    }
  }

 private:
  // Chooses among the deterministic algorithms: the first in cuDNN's ranking that needs at most 1
  // GiB of workspace, or else the one that needs least. A choice by timing could differ in each
  // run.
  template <typename Candidate>
  void Choose(auto rank, auto measure, auto first, auto second, auto result) {
    constexpr size_t kFewWorkBytes = size_t{1} << 30;
    std::array<Candidate, 16> candidates{};
    int count = 0;
    cudnn::Check(rank(Handle(), first, second, layout_.sliding.get(), result, candidates.size(),
                      &count, candidates.data()));
    std::optional<Candidate> best;
    for (Candidate candidate : std::span(candidates).first(count)) {
      if (candidate.status != CUDNN_STATUS_SUCCESS || candidate.determinism != CUDNN_DETERMINISTIC)
        continue;
      UseMathOf(candidate.mathType);
      if (measure(Handle(), first, second, layout_.sliding.get(), result, candidate.algo,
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

  // cuDNN ranks pairs of an algorithm and a math type. Only CUDNN_FMA_MATH never rounds to TF32.
  void UseMathOf(cudnnMathType_t ranked) {
    cudnn::Check(cudnnSetConvolutionMathType(layout_.sliding.get(),
                                             keeps_float32_ ? CUDNN_FMA_MATH : ranked));
  }

  bool keeps_float32_;
  cudnn::ConvolutionDescriptors layout_;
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
