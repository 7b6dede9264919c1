// A C++17 wrapper for lockstep_plugin.h. An operator is a class, whose object is its state:
//
//   struct Scale : lockstep_plugin_cpp::Operator {
//     static constexpr const char* kName = "scale";
//     explicit Scale(const Call& call);  // Optional. It sees only the attributes.
//     void Infer(const Call& call);
//     void Forward(const Call& call);
//     void Backward(const Call& call);   // Optional.
//     std::string SaveState() const;     // Both, for checkpoints, if calls change its members.
//     void LoadState(std::string_view saved);
//   };
//   LOCKSTEP_PLUGIN(Scale)
//
// A class with no members, or whose Infer, Forward and Backward are const, has no state to save.
// The message of an exception that a method throws becomes the user's error.

#ifndef LOCKSTEP_PLUGIN_CPP_H_
#define LOCKSTEP_PLUGIN_CPP_H_

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "lockstep_plugin.h"

namespace lockstep_plugin_cpp {

inline void Require(bool condition, const char* message) {
  if (!condition) throw std::invalid_argument(message);
}

// The tensor's values as an array of T. Throws unless the tensor holds that type.
template <typename T>
T* Values(const LockstepTensor& tensor) {
  constexpr int kFloating = sizeof(T) == 4 ? LOCKSTEP_FLOAT32 : LOCKSTEP_FLOAT64;
  constexpr int kInteger = sizeof(T) == 4 ? LOCKSTEP_INT32 : LOCKSTEP_INT64;
  Require(tensor.dtype == (std::is_floating_point_v<T> ? kFloating : kInteger),
          "a tensor has a type that this operator does not take");
  return static_cast<T*>(tensor.values);
}

inline LockstepAttribute Integer(const char* name, int64_t otherwise) {
  return {sizeof(LockstepAttribute), name, LOCKSTEP_INTEGER, 0, otherwise, 0, nullptr};
}
inline LockstepAttribute Number(const char* name, double otherwise) {
  return {sizeof(LockstepAttribute), name, LOCKSTEP_NUMBER, 0, 0, otherwise, nullptr};
}
inline LockstepAttribute Text(const char* name, const char* otherwise) {
  return {sizeof(LockstepAttribute), name, LOCKSTEP_TEXT, 0, 0, 0, otherwise};
}
inline LockstepAttribute Required(const char* name, int32_t kind) {
  return {sizeof(LockstepAttribute), name, kind, 1, 0, 0, nullptr};
}

class Call {
 public:
  explicit Call(LockstepCall* call) : call_(call) {}

  bool on_gpu() const { return call_->device == LOCKSTEP_CUDA; }
  void* stream() const { return call_->stream; }
  const LockstepAttribute& attribute(int i) const { return *call_->attributes[i]; }
  const LockstepTensor& input(int i) const { return *call_->inputs[i]; }
  LockstepTensor& output(int i) const { return *call_->outputs[i]; }
  const LockstepTensor& output_gradient(int i) const { return *call_->output_gradients[i]; }
  // The gradient to compute for input i, or null if it is not wanted.
  LockstepTensor* input_gradient(int i) const { return call_->input_gradients[i]; }

  void SetOutput(int i, int32_t dtype, std::initializer_list<int64_t> shape,
                 int32_t storage = LOCKSTEP_DENSE) const {
    Require(shape.size() <= LOCKSTEP_MAX_RANK, "an output has too many axes");
    output(i).dtype = dtype;
    output(i).storage = storage;
    output(i).rank = std::copy(shape.begin(), shape.end(), output(i).shape) - output(i).shape;
  }
  void SetOutputLike(int i, const LockstepTensor& like) const {
    SetOutput(i, like.dtype, {}, like.storage);
    output(i).rank = std::copy_n(like.shape, like.rank, output(i).shape) - output(i).shape;
  }
  void Allocate(LockstepTensor& tensor, int64_t stored = 0) const {
    Require(call_->allocate(call_, &tensor, stored) == 0, "cannot allocate");
  }
  template <typename T>
  T* Scratch(size_t count) const {
    void* const memory = call_->scratch(call_, count * sizeof(T));
    Require(memory != nullptr, "cannot allocate");
    return static_cast<T*>(memory);
  }

 private:
  LockstepCall* call_;
};

// The base class of operators. An operator changes one of these defaults by declaring its own.
struct Operator {
  using Call = lockstep_plugin_cpp::Call;
  static constexpr int32_t kVersion = 1;
  static constexpr int32_t kDevices = LOCKSTEP_CPU;
  static constexpr int32_t kInputs = 1;
  static constexpr int32_t kOutputs = 1;
  static std::vector<LockstepAttribute> Attributes() { return {}; }
};

namespace internal {

template <typename Body>
int Guarded(LockstepCall* call, const Body& body) noexcept {
  try {
    body();
    return 0;
  } catch (const std::exception& error) {
    return call->fail(call, error.what());
  } catch (...) {
    return call->fail(call, "it threw something that is not a std::exception");
  }
}

// CallInfer, CallForward and CallBackward are not one template over member pointers, because nvcc
// would take that for device code.
template <typename Op>
int CallInfer(LockstepCall* call) {
  return Guarded(call, [&] { static_cast<Op*>(call->state)->Infer(Call(call)); });
}
template <typename Op>
int CallForward(LockstepCall* call) {
  return Guarded(call, [&] { static_cast<Op*>(call->state)->Forward(Call(call)); });
}
template <typename Op>
int CallBackward(LockstepCall* call) {
  return Guarded(call, [&] { static_cast<Op*>(call->state)->Backward(Call(call)); });
}

template <typename Op>
int CreateState(LockstepCall* call) {
  return Guarded(call, [&] {
    if constexpr (std::is_constructible_v<Op, const Call&>) {
      call->state = new Op(Call(call));
    } else {
      call->state = new Op();
    }
  });
}

template <typename Op, typename = decltype(&Op::Backward)>
LockstepFunction BackwardOf(int /*preferred*/) {
  return CallBackward<Op>;
}
template <typename Op>
LockstepFunction BackwardOf(...) {
  return nullptr;
}

template <typename Op>
int SaveState(LockstepCall* call, void (*write)(LockstepCall*, const void*, size_t)) {
  return Guarded(call, [&] {
    const std::string saved = static_cast<Op*>(call->state)->SaveState();
    write(call, saved.data(), saved.size());
  });
}
template <typename Op>
int LoadState(LockstepCall* call, const void* bytes, size_t size) {
  return Guarded(call, [&] {
    static_cast<Op*>(call->state)
        ->LoadState(std::string_view(static_cast<const char*>(bytes), size));
  });
}

// Whether Use<Op> is a type.
template <template <typename> class Use, typename Op, typename = void>
struct Allows : std::false_type {};
template <template <typename> class Use, typename Op>
struct Allows<Use, Op, std::void_t<Use<Op>>> : std::true_type {};

template <typename Op>
using InferUse = decltype(std::declval<Op&>().Infer(std::declval<const Call&>()));
template <typename Op>
using ForwardUse = decltype(std::declval<Op&>().Forward(std::declval<const Call&>()));
template <typename Op>
using BackwardUse = decltype(std::declval<Op&>().Backward(std::declval<const Call&>()));
template <typename Op>
using SaveUse = decltype(std::declval<Op&>().SaveState());

template <typename Op>
LockstepOperator WithStateHandling(LockstepOperator description) {
  if constexpr (Allows<SaveUse, Op>::value) {
    description.save_state = SaveState<Op>;
    description.load_state = LoadState<Op>;
  } else {
    description.state_is_constant =
        std::is_empty_v<Op> ||
        (Allows<InferUse, const Op>::value && Allows<ForwardUse, const Op>::value &&
         Allows<BackwardUse, const Op>::value == Allows<BackwardUse, Op>::value);
  }
  return description;
}

// Static, so that two libraries with a class of one name keep their own.
template <typename Op>
static const LockstepOperator* Describe() {
  static const std::vector<LockstepAttribute> attributes = Op::Attributes();
  static const std::vector<const LockstepAttribute*> pointers = [] {
    std::vector<const LockstepAttribute*> all(attributes.size());
    for (size_t i = 0; i < all.size(); ++i) all[i] = &attributes[i];
    return all;
  }();
  static const LockstepOperator description = WithStateHandling<Op>(
      {sizeof(LockstepOperator), Op::kName, Op::kVersion, Op::kDevices, Op::kInputs, Op::kOutputs,
       static_cast<int32_t>(pointers.size()), pointers.data(), CallInfer<Op>, CallForward<Op>,
       BackwardOf<Op>(0), CreateState<Op>, [](void* state) { delete static_cast<Op*>(state); }, 0,
       nullptr, nullptr});
  return &description;
}

template <typename... Ops>
static const LockstepPlugin* DescribeAll() {
  static const LockstepOperator* const operators[] = {Describe<Ops>()...};
  static const LockstepPlugin plugin = {sizeof(LockstepPlugin), LOCKSTEP_PLUGIN_ABI_VERSION,
                                        sizeof...(Ops), operators};
  return &plugin;
}

}  // namespace internal
}  // namespace lockstep_plugin_cpp

#define LOCKSTEP_PLUGIN(...)                                            \
  extern "C" const LockstepPlugin* lockstep_plugin(void) {              \
    return ::lockstep_plugin_cpp::internal::DescribeAll<__VA_ARGS__>(); \
  }

#endif  // LOCKSTEP_PLUGIN_CPP_H_
