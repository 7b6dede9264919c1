#ifndef LOCKSTEP_OPS_PLUGIN_PLUGIN_CALL_H_
#define LOCKSTEP_OPS_PLUGIN_PLUGIN_CALL_H_

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "lockstep_plugin.h"
#include "ops/plugin/plugin.h"
#include "ops/plugin/registry.h"
#include "ops/tensor/tensor.h"

namespace lockstep {

struct internal::OperatorInstance {
  RegisteredOperator op;
  // The attributes as the user gave them. It owns the strings that `attributes` points to.
  OperatorAttributes given;
  std::vector<LockstepAttribute> attributes;
  std::vector<const LockstepAttribute*> attribute_pointers;
  std::shared_ptr<void> state;
};

// One call of a plug-in's operator: its tensors as C structs, and the engine's side of the
// callbacks. It tracks its own allocations, and trusts nothing that the plug-in could overwrite.
class PluginCall {
 public:
  PluginCall(const internal::OperatorInstance& instance, Device device);
  PluginCall(const PluginCall&) = delete;
  PluginCall& operator=(const PluginCall&) = delete;

  void* CreateState();
  std::string SaveState();
  void LoadState(std::string_view saved);
  std::vector<Tensor> Forward(const std::vector<Tensor>& inputs);
  // Returns the inputs' gradients, in JointBackward's form. An element of `d_outputs` is undefined
  // if that output has no gradient.
  std::vector<Tensor> Backward(const std::vector<Tensor>& inputs,
                               const std::vector<Tensor>& outputs,
                               const std::vector<Tensor>& d_outputs);

 private:
  struct Slot {
    LockstepTensor view;
    // Whether the plug-in fills this tensor. If so, the next fields say what it must be, and for a
    // gradient, `input` is the tensor that it belongs to.
    bool is_result = false;
    Shape shape;
    DType dtype = DType::kFloat32;
    Storage storage = Storage::kDense;
    Tensor input;

    Tensor values;
    Tensor indices;
    Tensor offsets;

    void Publish();
  };

  // Show adds a slot for a tensor that the plug-in reads, and Expect one for a tensor that it
  // fills. Both append the slot's pointer to `pointers_`.
  void Show(const Tensor& tensor);
  Slot& Expect();
  void Reserve(size_t slots);

  template <typename Function, typename... Arguments>
  void Call(std::string_view stage, Function function, Arguments... arguments);
  void ReadInferred(Slot& slot, size_t output) const;
  void Allocate(LockstepTensor* view, int64_t stored);
  Tensor Checked(const Slot& slot, std::string_view what, size_t index) const;
  // Runs a callback's body. No exception may pass through the plug-in, so one that the body throws
  // is kept for Call to throw.
  template <typename Body>
  static int Guarded(LockstepCall* call, const Body& body) noexcept;

  const internal::OperatorInstance& instance_;
  const Device device_;
  LockstepCall call_;
  std::vector<Slot> slots_;
  std::vector<LockstepTensor*> pointers_;
  std::vector<std::shared_ptr<std::byte>> scratch_;
  std::optional<std::string> failure_;
  std::string saved_state_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_OPS_PLUGIN_PLUGIN_CALL_H_
