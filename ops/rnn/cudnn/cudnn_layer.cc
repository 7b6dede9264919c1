#include "ops/rnn/cudnn_layer.h"

#include <memory>

#include "ops/device/allocator.h"
#include "ops/device/stream.h"
#include "ops/rnn/cudnn/rnn_descriptors.h"

namespace lockstep {
namespace {

using cudnn::Check;
using cudnn::Create;
using cudnn::Descriptor;
using cudnn::Handle;
using cudnn::NewTensorDescriptor;

Descriptor<cudnnDropoutStruct> NoDropout() {
  auto dropout = Create(cudnnCreateDropoutDescriptor, cudnnDestroyDropoutDescriptor);
  Check(cudnnSetDropoutDescriptor(dropout.get(), Handle(), 0, nullptr, 0, 0));
  return dropout;
}

// cuDNN takes a null state or state gradient as zero, and does not write a null result.
void* BytesOrNull(const Tensor& tensor) { return tensor.defined() ? tensor.bytes() : nullptr; }

Tensor EmptyLike(const Tensor& like) { return Tensor::Empty(like.shape(), like.options()); }

cudnnRNNMode_t CudnnModeOf(CellKind kind) {
  switch (kind) {
    case CellKind::kLstm:
      return CUDNN_LSTM;
    case CellKind::kGru:
      return CUDNN_GRU;
    case CellKind::kTanh:
      return CUDNN_RNN_TANH;
    case CellKind::kRelu:
      return CUDNN_RNN_RELU;
  }
  throw BadInput("Recurrent: unknown kind of cell");
}

class CudnnLayer {
 public:
  CudnnLayer(const Layer& layer, Tensor x, const std::vector<int64_t>& lengths)
      : gates_(static_cast<int>(GateCount(layer.kind))),
        weights_(layer.weights.begin(), layer.weights.end()),
        initial_(layer.initial),
        x_(std::move(x)),
        layout_({.cell = CudnnModeOf(layer.kind),
                 .dtype = x_.dtype(),
                 .directions = std::ssize(weights_),
                 .inputs = x_.size(1),
                 .hidden = initial_.hidden.size(2),
                 .lengths = lengths},
                dropout_.get()),
        lengths_(Tensor::FromVector(layout_.lengths).To(Device::kCuda)),
        weight_space_(NewWeightSpace()) {
    ForEachGate(weight_space_, weights_, [](void* in_space, std::byte* ours, size_t bytes) {
      CopyBytes(in_space, Device::kCuda, ours, Device::kCuda, bytes);
    });
  }

  LayerResult Forward(bool keep_for_backward) {
    const cudnnForwardMode_t mode =
        keep_for_backward ? CUDNN_FWD_MODE_TRAINING : CUDNN_FWD_MODE_INFERENCE;
    Check(cudnnGetRNNTempSpaceSizes(Handle(), layout_.rnn.get(), mode, layout_.x.get(),
                                    &work_bytes_, &reserve_bytes_));
    const auto work = Allocate(Device::kCuda, work_bytes_);
    if (keep_for_backward) reserve_ = Allocate(Device::kCuda, reserve_bytes_);
    y_ = Tensor::Empty({x_.size(0), initial_.hidden.size(0) * initial_.hidden.size(2)},
                       x_.options());
    const RecurrentState last = MapState(initial_, EmptyLike);
    Check(cudnnRNNForward(Handle(), layout_.rnn.get(), mode, lengths_.data<int32_t>(),
                          layout_.x.get(), x_.bytes(), layout_.y.get(), y_.bytes(),
                          layout_.state.get(), initial_.hidden.bytes(), last.hidden.bytes(),
                          layout_.state.get(), BytesOrNull(initial_.cell), BytesOrNull(last.cell),
                          weight_space_.byte_size(), weight_space_.bytes(), work_bytes_, work.get(),
                          keep_for_backward ? reserve_bytes_ : 0, reserve_.get()));
    return {y_, last};
  }

  LayerGradients Backward(const Tensor& d_outputs, const RecurrentState& d_last) const {
    const auto work = Allocate(Device::kCuda, work_bytes_);
    const Tensor dy = d_outputs.defined() ? d_outputs : Tensor::Zeros(y_.shape(), y_.options());
    const Tensor dx = EmptyLike(x_);
    const RecurrentState d_initial = MapState(initial_, EmptyLike);
    Check(cudnnRNNBackwardData_v8(
        Handle(), layout_.rnn.get(), lengths_.data<int32_t>(), layout_.y.get(), y_.bytes(),
        dy.bytes(), layout_.x.get(), dx.bytes(), layout_.state.get(), initial_.hidden.bytes(),
        BytesOrNull(d_last.hidden), d_initial.hidden.bytes(), layout_.state.get(),
        BytesOrNull(initial_.cell), BytesOrNull(d_last.cell), BytesOrNull(d_initial.cell),
        weight_space_.byte_size(), weight_space_.bytes(), work_bytes_, work.get(), reserve_bytes_,
        reserve_.get()));
    // cuDNN can only add to these, so they start at zero.
    const Tensor d_space = NewWeightSpace();
    Check(cudnnRNNBackwardWeights_v8(Handle(), layout_.rnn.get(), CUDNN_WGRAD_MODE_ADD,
                                     lengths_.data<int32_t>(), layout_.x.get(), x_.bytes(),
                                     layout_.state.get(), initial_.hidden.bytes(), layout_.y.get(),
                                     y_.bytes(), d_space.byte_size(), d_space.bytes(), work_bytes_,
                                     work.get(), reserve_bytes_, reserve_.get()));
    std::vector<CellWeights> d_weights;
    d_weights.reserve(weights_.size());
    for (const CellWeights& w : weights_)
      d_weights.push_back({EmptyLike(w.weight_ih), EmptyLike(w.weight_hh), EmptyLike(w.bias_ih),
                           EmptyLike(w.bias_hh)});
    ForEachGate(d_space, d_weights, [](void* in_space, std::byte* ours, size_t bytes) {
      CopyBytes(ours, Device::kCuda, in_space, Device::kCuda, bytes);
    });
    return {dx, d_initial, d_weights};
  }

 private:
  Tensor NewWeightSpace() const {
    size_t bytes = 0;
    Check(cudnnGetRNNWeightSpaceSize(Handle(), layout_.rnn.get(), &bytes));
    return Tensor::Zeros({static_cast<int64_t>(bytes / SizeOf(x_.dtype()))}, x_.options());
  }

  // cuDNN numbers a direction's matrices gate by gate in our order: the input's, then the hidden's.
  template <typename Copy>
  void ForEachGate(const Tensor& space, const std::vector<CellWeights>& weights,
                   const Copy& copy) const {
    const auto matrix_layout = NewTensorDescriptor();
    const auto bias_layout = NewTensorDescriptor();
    for (int direction = 0; direction < std::ssize(weights); ++direction) {
      const CellWeights& w = weights[direction];
      for (int id = 0; id < 2 * gates_; ++id) {
        void* matrix = nullptr;
        void* bias = nullptr;
        Check(cudnnGetRNNWeightParams(Handle(), layout_.rnn.get(), direction, space.byte_size(),
                                      space.bytes(), id, matrix_layout.get(), &matrix,
                                      bias_layout.get(), &bias));
        const auto copy_gate = [&](void* in_space, const Tensor& all_gates) {
          const size_t bytes = all_gates.byte_size() / gates_;
          copy(in_space, all_gates.bytes() + id % gates_ * bytes, bytes);
        };
        copy_gate(matrix, id < gates_ ? w.weight_ih : w.weight_hh);
        copy_gate(bias, id < gates_ ? w.bias_ih : w.bias_hh);
      }
    }
  }

  const int gates_;
  const std::vector<CellWeights> weights_;
  const RecurrentState initial_;
  const Tensor x_;
  const Descriptor<cudnnDropoutStruct> dropout_ = NoDropout();
  const cudnn::RnnDescriptors layout_;
  const Tensor lengths_;
  const Tensor weight_space_;
  Tensor y_;
  size_t work_bytes_ = 0;
  size_t reserve_bytes_ = 0;
  std::shared_ptr<std::byte> reserve_;
};

}  // namespace

LayerResult RunCudnnLayer(const Layer& layer, const Tensor& packed,
                          const std::vector<int64_t>& lengths) {
  return RunOnTape(std::make_shared<CudnnLayer>(layer, packed, lengths), layer, packed);
}

}  // namespace lockstep
