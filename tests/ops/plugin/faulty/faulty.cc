// Built once for each flaw of a library as a whole, and once with an operator that misbehaves on
// request.

#include <string>

#include "lockstep_plugin_cpp.h"

namespace faulty {

using lockstep_plugin_cpp::Operator;
using lockstep_plugin_cpp::Values;

// Unless asked to misbehave, it copies a row-sparse or CSR matrix. It has no backward.
struct Misbehave : Operator {
  static constexpr const char* kName = "misbehave";
  static std::vector<LockstepAttribute> Attributes() {
    return {lockstep_plugin_cpp::Required("how", LOCKSTEP_TEXT),
            lockstep_plugin_cpp::Integer("times", 1)};
  }

  void Infer(const Call& call) const {
    const std::string how = call.attribute(0).text;
    if (how != "infer nothing") call.SetOutputLike(0, call.input(0));
    if (how == "make rows") call.output(0).storage = LOCKSTEP_ROW_SPARSE;
    if (how == "negative size") call.output(0).shape[0] = -1;
  }

  void Forward(const Call& call) const {
    const std::string how = call.attribute(0).text;
    if (how == "throw") throw std::runtime_error("out of cheese");
    if (how == "allocate nothing") return;
    if (how == "huge scratch") call.Scratch<char>(~size_t{0});
    const LockstepTensor& x = call.input(0);
    LockstepTensor& y = call.output(0);
    call.Allocate(y, how == "too many" ? 1000 : x.stored);
    if (how == "allocate twice") call.Allocate(y, x.stored);
    std::copy_n(x.indices, x.stored, y.indices);
    if (x.storage == LOCKSTEP_CSR) std::copy_n(x.offsets, x.shape[0] + 1, y.offsets);
    for (int64_t i = 0; i < x.stored * (x.storage == LOCKSTEP_CSR ? 1 : x.shape[1]); ++i) {
      Values<float>(y)[i] = Values<float>(x)[i] * static_cast<float>(call.attribute(1).integer);
    }
    if (how == "unsorted") std::swap(y.indices[0], y.indices[1]);
    if (how == "bad offsets") y.offsets[1] = 99;
  }
};

struct Innocent : Misbehave {
  static constexpr const char* kName = "innocent";
};

// Its calls change it, and it cannot save that.
struct Forgetful : Misbehave {
  static constexpr const char* kName = "forgetful";
  void Forward(const Call& /*call*/) { ++calls; }
  int calls = 0;
};

// Its member never changes.
struct Settled : Misbehave {
  static constexpr const char* kName = "settled";
  int setting = 0;
};

}  // namespace faulty

#if defined(OTHER_VERSION)
extern "C" const LockstepPlugin* lockstep_plugin() {
  static const LockstepPlugin plugin = {sizeof(LockstepPlugin), 99, 0, nullptr};
  return &plugin;
}
#elif defined(INNOCENT)
LOCKSTEP_PLUGIN(faulty::Innocent)
#elif defined(REPEATED_NAME)
LOCKSTEP_PLUGIN(faulty::Innocent, faulty::Misbehave)
#elif !defined(NO_ENTRY)
LOCKSTEP_PLUGIN(faulty::Misbehave, faulty::Forgetful, faulty::Settled)
#endif
