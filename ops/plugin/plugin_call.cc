#include "ops/plugin/plugin_call.h"

#include <algorithm>

#include "ops/device/allocator.h"
#include "ops/device/stream.h"
#include "ops/sparse/sparse.h"
#include "ops/tensor/in_place.h"
#include "ops/tensor/tensor_state.h"

namespace lockstep {

static_assert(LOCKSTEP_MAX_RANK == Shape::kMaxRank &&
              LOCKSTEP_INT64 == static_cast<int>(DType::kInt64) &&
              LOCKSTEP_ROW_SPARSE == static_cast<int>(Storage::kRowSparse));

void PluginCall::Slot::Publish() {
  const auto indices_of = [](const Tensor& tensor) {
    return tensor.defined() ? tensor.data<int64_t>() : nullptr;
  };
  view = {.struct_size = sizeof(LockstepTensor),
          .dtype = static_cast<int32_t>(dtype),
          .storage = static_cast<int32_t>(storage),
          .rank = shape.rank(),
          .stored = indices.defined()            ? indices.elements()
                    : storage == Storage::kDense ? shape.elements()
                                                 : 0,
          .values = values.defined() ? values.bytes() : nullptr,
          .indices = indices_of(indices),
          .offsets = indices_of(offsets)};
  std::ranges::copy(shape.sizes(), view.shape);
}

template <typename Body>
int PluginCall::Guarded(LockstepCall* call, const Body& body) noexcept {
  PluginCall& self = *static_cast<PluginCall*>(call->engine);
  try {
    body(self);
    return 0;
  } catch (const std::exception& error) {
    if (!self.failure_.has_value()) self.failure_ = error.what();
    return 1;
  }
}

PluginCall::PluginCall(const internal::OperatorInstance& instance, Device device)
    : instance_(instance),
      device_(device),
      call_{.struct_size = sizeof(LockstepCall),
            .device = device == Device::kCpu ? LOCKSTEP_CPU : LOCKSTEP_CUDA,
            .stream = CurrentStream(device),
            .attributes = instance.attribute_pointers.data(),
            .state = instance.state.get(),
            .engine = this} {
  call_.allocate = [](LockstepCall* call, LockstepTensor* tensor, int64_t stored) {
    return Guarded(call, [&](PluginCall& self) { self.Allocate(tensor, stored); });
  };
  call_.scratch = [](LockstepCall* call, size_t bytes) {
    void* memory = nullptr;
    Guarded(call, [&](PluginCall& self) {
      if (bytes > size_t{1} << 60)
        throw BadInput("it asked for ", bytes, " bytes of scratch memory");
      memory = self.scratch_.emplace_back(lockstep::Allocate(self.device_, bytes)).get();
    });
    return memory;
  };
  call_.fail = [](LockstepCall* call, const char* message) {
    return Guarded(call, [&](PluginCall& /*self*/) {
      throw BadInput(message != nullptr ? message : "no message");
    });
  };
}

void PluginCall::Reserve(size_t slots) {
  slots_.reserve(slots);
  pointers_.reserve(slots);
}

PluginCall::Slot& PluginCall::Expect() {
  Slot& slot = slots_.emplace_back();
  slot.view = {.struct_size = sizeof(LockstepTensor), .rank = -1};
  pointers_.push_back(&slot.view);
  return slot;
}

void PluginCall::Show(const Tensor& tensor) {
  if (!tensor.defined()) return pointers_.push_back(nullptr);
  Slot& slot = Expect();
  slot.shape = tensor.shape();
  slot.dtype = tensor.dtype();
  slot.storage = tensor.storage();
  slot.values = internal::ValuesOf(tensor);
  if (slot.storage == Storage::kCsr) {
    slot.offsets = tensor.state().csr->offsets;
    slot.indices = Converted(tensor.state().csr->columns, DType::kInt64);
  } else if (slot.storage == Storage::kRowSparse) {
    const RowSparseParts parts = PartsOfRowSparse(tensor);
    slot.indices = parts.ids;
    slot.values = parts.values;
  }
  slot.Publish();
}

template <typename Function, typename... Arguments>
void PluginCall::Call(std::string_view stage, Function function, Arguments... arguments) {
  int status = 0;
  try {
    status = function(&call_, arguments...);
  } catch (const std::exception& error) {
    throw instance_.op.Problem(stage, " threw: ", error.what());
  } catch (...) {
    throw instance_.op.Problem(stage, " threw something that is not a std::exception");
  }
  if (status != 0 || failure_.has_value())
    throw instance_.op.Problem(
        stage, " failed: ", failure_.value_or(absl::StrCat("it returned ", status)));
}

void PluginCall::ReadInferred(Slot& slot, size_t output) const {
  const LockstepTensor& view = slot.view;
  if (view.rank < 0 || view.rank > LOCKSTEP_MAX_RANK || view.dtype < 0 ||
      view.dtype > LOCKSTEP_INT64 || view.storage < 0 || view.storage > LOCKSTEP_ROW_SPARSE) {
    throw instance_.op.Problem("infer gave output ", output, " no valid rank, dtype or storage");
  }
  slot.dtype = static_cast<DType>(view.dtype);
  slot.storage = static_cast<Storage>(view.storage);
  if (slot.storage != Storage::kDense && (view.rank != 2 || !IsFloating(slot.dtype)))
    throw instance_.op.Problem("infer made output ", output, " sparse, and not a floating matrix");
  try {
    slot.shape = Shape(std::vector(view.shape, view.shape + view.rank));
    if (slot.storage == Storage::kDense)
      slot.values = Tensor::Empty(slot.shape, {slot.dtype, device_});
  } catch (const Error& error) {
    throw instance_.op.Problem("output ", output, ": ", error.what());
  }
  slot.is_result = true;
  slot.Publish();
}

void PluginCall::Allocate(LockstepTensor* view, int64_t stored) {
  const auto found = std::ranges::find(slots_, view, [](Slot& slot) { return &slot.view; });
  if (found == slots_.end() || !found->is_result || found->values.defined()) {
    throw BadInput("allocate takes a sparse output or an input's gradient, once");
  }
  Slot& slot = *found;
  const TensorOptions options{slot.dtype, device_};
  const TensorOptions int64{DType::kInt64, device_};
  if (slot.storage == Storage::kDense && slot.shape.rank() == 2 &&
      view->storage == LOCKSTEP_ROW_SPARSE)
    slot.storage = Storage::kRowSparse;
  if (view->storage != static_cast<int32_t>(slot.storage))
    throw BadInput(
        "only the gradient of a dense matrix may change its storage, and only to row-sparse");
  if (slot.input.defined() && slot.storage != Storage::kRowSparse) {
    slot.values = Tensor::Zeros(internal::ValuesOf(slot.input).shape(), options);
  } else {
    const bool is_csr = slot.storage == Storage::kCsr;
    if (stored < 0 || stored > (is_csr ? slot.shape.elements() : slot.shape[0]))
      throw BadInput("a matrix of shape ", slot.shape, " cannot store ", stored,
                     is_csr ? " entries" : " rows");
    slot.indices = Tensor::Zeros({stored}, int64);
    if (is_csr) slot.offsets = Tensor::Zeros({slot.shape[0] + 1}, int64);
    slot.values = Tensor::Zeros(is_csr ? Shape{stored} : slot.shape.With(0, stored), options);
  }
  slot.Publish();
}

Tensor PluginCall::Checked(const Slot& slot, std::string_view what, size_t index) const {
  try {
    if (slot.storage == Storage::kRowSparse)
      return RowSparseMatrix(slot.shape, {slot.indices, slot.values});
    if (slot.storage == Storage::kDense || slot.input.defined()) return slot.values;
    return CsrMatrix(slot.shape, {slot.offsets, slot.indices, slot.values});
  } catch (const Error& error) {
    throw instance_.op.Problem(what, " ", index, " is malformed: ", error.what());
  }
}

void* PluginCall::CreateState() {
  Call("create_state", instance_.op.description->create_state);
  return call_.state;
}

std::string PluginCall::SaveState() {
  Call(
      "save_state", instance_.op.description->save_state,
      +[](LockstepCall* call, const void* bytes, size_t size) {
        Guarded(call, [&](PluginCall& self) {
          self.saved_state_.append(static_cast<const char*>(bytes), size);
        });
      });
  return std::move(saved_state_);
}

void PluginCall::LoadState(std::string_view saved) {
  Call("load_state", instance_.op.description->load_state, saved.data(), saved.size());
}

std::vector<Tensor> PluginCall::Forward(const std::vector<Tensor>& inputs) {
  const LockstepOperator& op = *instance_.op.description;
  const size_t count = op.output_count;
  Reserve(inputs.size() + count);
  for (const Tensor& input : inputs) Show(input);
  for (size_t i = 0; i < count; ++i) Expect();
  call_.inputs = pointers_.data();
  call_.outputs = pointers_.data() + inputs.size();
  Call("infer", op.infer);
  for (size_t i = 0; i < count; ++i) ReadInferred(slots_[inputs.size() + i], i);
  Call("forward", op.forward);
  std::vector<Tensor> outputs(count);
  for (size_t i = 0; i < count; ++i) {
    const Slot& slot = slots_[inputs.size() + i];
    if (!slot.values.defined())
      throw instance_.op.Problem("forward did not allocate sparse output ", i);
    outputs[i] = Checked(slot, "output", i);
  }
  return outputs;
}

std::vector<Tensor> PluginCall::Backward(const std::vector<Tensor>& inputs,
                                         const std::vector<Tensor>& outputs,
                                         const std::vector<Tensor>& d_outputs) {
  const LockstepFunction backward = instance_.op.description->backward;
  if (backward == nullptr)
    throw instance_.op.Problem(
        "a gradient is needed, and it has no backward; write one, or Detach its inputs");
  Reserve(2 * (inputs.size() + outputs.size()));
  for (const std::vector<Tensor>* tensors : {&inputs, &outputs, &d_outputs}) {
    for (const Tensor& tensor : *tensors) Show(tensor);
  }
  std::vector<const Slot*> gradients(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    Show(inputs[i].requires_gradient() ? inputs[i] : Tensor());
    if (!inputs[i].requires_gradient()) continue;
    Slot& slot = slots_.back();
    slot.is_result = true;
    slot.input = inputs[i];
    slot.values = {};
    slot.Publish();
    gradients[i] = &slot;
  }
  call_.inputs = pointers_.data();
  call_.outputs = pointers_.data() + inputs.size();
  call_.output_gradients = call_.outputs + outputs.size();
  call_.input_gradients = call_.outputs + 2 * outputs.size();
  Call("backward", backward);
  std::vector<Tensor> results(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (gradients[i] != nullptr && gradients[i]->values.defined())
      results[i] = Checked(*gradients[i], "gradient", i);
  }
  return results;
}

}  // namespace lockstep
