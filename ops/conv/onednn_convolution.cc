#include "ops/conv/onednn_convolution.h"

#include <omp.h>

#include <map>
#include <oneapi/dnnl/dnnl.hpp>
#include <string_view>
#include <tuple>

#include "ops/base/error.h"
#include "ops/device/allocator.h"

namespace lockstep {
namespace {

using dnnl::memory;
using kernels::ConvolutionPass;

const dnnl::engine& CpuEngine() {
  static const auto* const engine = new dnnl::engine(dnnl::engine::kind::cpu, 0);
  return *engine;
}

bool IsA(std::string_view kind, const dnnl::primitive_desc& choice) {
  return std::string_view(choice.impl_info_str()).starts_with(kind);
}

// Whether `choice` is the kernel that, in oneDNN 3.13, gathers strided pixels a vector apart into
// room for their channels alone. It then corrupts the heap, hangs or gives a wrong gradient:
// https://github.com/uxlfoundation/oneDNN/issues/6035
bool OverrunsItsScratch(const dnnl::primitive_desc& choice, ConvolutionPass pass,
                        const kernels::Windows& w) {
  constexpr int64_t kWidestVector = 16;
  return pass == ConvolutionPass::kWeightGradient && w.stride > 1 &&
         w.in.channels < kWidestVector && IsA("jit_1x1", choice);
}

// The oneDNN primitive for one pass of a convolution of one set of sizes. oneDNN chooses the
// weight's layout, so the weight is reordered on every call.
class Plan {
 public:
  Plan(ConvolutionPass pass, const kernels::Windows& w)
      : in_(Images(w.batch, w.in)),
        out_(Images(w.batch, w.out)),
        our_weight_(Weights(w, memory::format_tag::ohwi)) {
    const dnnl::primitive_desc chosen = Choose(pass, w);
    convolution_ = dnnl::primitive(chosen);
    scratch_ = chosen.scratchpad_desc();
    const bool gives_weight = pass == ConvolutionPass::kWeightGradient;
    its_weight_ = gives_weight ? chosen.diff_weights_desc(0) : chosen.weights_desc(0);
    conversion_ = dnnl::reorder({CpuEngine(), gives_weight ? its_weight_ : our_weight_, CpuEngine(),
                                 gives_weight ? our_weight_ : its_weight_});
  }

  void Run(const kernels::Convolution<float>& k) const {
    const auto weight_bytes = Allocate(Device::kCpu, its_weight_.get_size());
    const auto scratch_bytes = Allocate(Device::kCpu, scratch_.get_size());
    const memory in(in_, CpuEngine(), k.in);
    const memory out(out_, CpuEngine(), k.out);
    memory ours(our_weight_, CpuEngine(), k.weight);
    memory its(its_weight_, CpuEngine(), weight_bytes.get());
    dnnl::stream stream(CpuEngine());
    const auto convolve = [&](int in_role, int weight_role, int out_role) {
      convolution_.execute(stream,
                           {{in_role, in},
                            {weight_role, its},
                            {out_role, out},
                            {DNNL_ARG_SCRATCHPAD, {scratch_, CpuEngine(), scratch_bytes.get()}}});
    };
    if (k.pass != ConvolutionPass::kWeightGradient) conversion_.execute(stream, ours, its);
    if (k.pass == ConvolutionPass::kOutput) {
      convolve(DNNL_ARG_SRC, DNNL_ARG_WEIGHTS, DNNL_ARG_DST);
    } else if (k.pass == ConvolutionPass::kInputGradient) {
      convolve(DNNL_ARG_DIFF_SRC, DNNL_ARG_WEIGHTS, DNNL_ARG_DIFF_DST);
    } else {
      convolve(DNNL_ARG_SRC, DNNL_ARG_DIFF_WEIGHTS, DNNL_ARG_DIFF_DST);
      conversion_.execute(stream, its, ours);
    }
    stream.wait();
  }

 private:
  dnnl::primitive_desc Choose(ConvolutionPass pass, const kernels::Windows& w) const {
    const memory::desc any = Weights(w, memory::format_tag::any);
    const memory::dims strides = {w.stride, w.stride};
    const memory::dims padding = {w.padding, w.padding};
    constexpr auto kDirect = dnnl::algorithm::convolution_direct;
    dnnl::primitive_attr options;
    options.set_deterministic(true);
    options.set_scratchpad_mode(dnnl::scratchpad_mode::user);
    const auto forward = [&] {
      return dnnl::convolution_forward::primitive_desc(
          CpuEngine(), dnnl::prop_kind::forward_training, kDirect, in_, any, out_, strides, padding,
          padding, options);
    };
    // `hint` must outlive every call of next_impl.
    const auto hint = forward();
    const auto first_choice = [&]() -> dnnl::primitive_desc {
      if (pass == ConvolutionPass::kOutput) return forward();
      if (pass == ConvolutionPass::kInputGradient) {
        return dnnl::convolution_backward_data::primitive_desc(
            CpuEngine(), kDirect, in_, any, out_, strides, padding, padding, hint, options);
      }
      return dnnl::convolution_backward_weights::primitive_desc(
          CpuEngine(), kDirect, in_, any, out_, strides, padding, padding, hint, options);
    };
    const auto first_safe_choice = [&] {
      dnnl::primitive_desc choice = first_choice();
      while (OverrunsItsScratch(choice, pass, w) && choice.next_impl()) continue;
      return choice;
    };
    // oneDNN prefers kernels that are built on GEMMs. They take up to three times as long as its
    // direct ones on few channels, and for the gradient of a strided input.
    if (w.in.channels > 16 && (pass != ConvolutionPass::kInputGradient || w.stride == 1))
      return first_safe_choice();
    dnnl::primitive_desc direct = first_choice();
    while (IsA("brg", direct) && direct.next_impl()) continue;
    return IsA("jit", direct) && !OverrunsItsScratch(direct, pass, w) ? direct
                                                                      : first_safe_choice();
  }

  static memory::desc Images(int64_t batch, kernels::ImageSizes image) {
    return {{batch, image.channels, image.height, image.width},
            memory::data_type::f32,
            memory::format_tag::nhwc};
  }
  static memory::desc Weights(const kernels::Windows& w, memory::format_tag layout) {
    return {{w.out.channels, w.in.channels, w.height, w.width}, memory::data_type::f32, layout};
  }

  memory::desc in_;
  memory::desc out_;
  memory::desc our_weight_;
  memory::desc its_weight_;
  memory::desc scratch_;
  dnnl::primitive convolution_;
  dnnl::reorder conversion_;
};

}  // namespace

void ConvolveWithOneDnn(const kernels::Convolution<float>& k) {
  constexpr size_t kMostPlans = 1024;
  thread_local std::map<std::tuple<ConvolutionPass, kernels::Windows, int>, Plan> plans;
  if (plans.size() == kMostPlans) plans.clear();
  try {
    plans.try_emplace({k.pass, k.windows, omp_get_max_threads()}, k.pass, k.windows)
        .first->second.Run(k);
  } catch (const dnnl::error& error) {
    throw Failure("Convolve: oneDNN failed: ", error.what());
  }
}

}  // namespace lockstep
