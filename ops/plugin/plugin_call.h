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
  // Owns the attributes' texts.
  OperatorAttributes given;
  std::vector<LockstepAttribute> attributes;
  std::vector<const LockstepAttribute*> attribute_pointers;
  std::shared_ptr<void> state;
};

// One use of a plug-in's operator: its tensors as C structs, and the engine's side of the
// callbacks. It keeps its own record of what it allocated, and trusts nothing that the plug-in
// could overwrite.
class PluginCall {
 public:
  PluginCall(const internal::OperatorInstance& instance, Device device);
  PluginCall(const PluginCall&) = delete;
  PluginCall& operator=(const PluginCall&) = delete;

  void* CreateState();
  std::string SaveState();
  void LoadState(std::string_view saved);
  std::vector<Tensor> Forward(const std::vector<Tensor>& inputs);
  // `d_outputs` is undefined where an output has no gradient. Gradients are as the tape has them.
  std::vector<Tensor> Backward(const std::vector<Tensor>& inputs,
                               const std::vector<Tensor>& outputs,
                               const std::vector<Tensor>& d_outputs);

 private:
  struct Slot {
    LockstepTensor view;
    // For one that the plug-in fills: what it must be, and the input if it is a gradient.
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

  // Each adds a slot, and its pointer to `pointers_`.
  void Show(const Tensor& tensor);
  Slot& Expect();
  void Reserve(size_t slots);

  template <typename Function, typename... Arguments>
  void Call(std::string_view stage, Function function, Arguments... arguments);
  void ReadInferred(Slot& slot, size_t output) const;
  void Allocate(LockstepTensor* view, int64_t stored);
  Tensor Checked(const Slot& slot, std::string_view what, size_t index) const;
  // No exception may pass through the plug-in, so a callback's is kept for Call to throw.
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
