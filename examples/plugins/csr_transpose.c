// A plug-in in plain C that transposes a float32 CSR matrix, with its gradient:
//
//   cc -shared -fPIC -O2 -I ops/plugin/include examples/plugins/csr_transpose.c -o csr_transpose.so

#include <string.h>

#include "lockstep_plugin.h"

static int infer(LockstepCall* call) {
  const LockstepTensor* x = call->inputs[0];
  if (x->storage != LOCKSTEP_CSR || x->dtype != LOCKSTEP_FLOAT32)
    return call->fail(call, "the input must be float32 CSR");
  LockstepTensor* y = call->outputs[0];
  y->dtype = x->dtype;
  y->storage = LOCKSTEP_CSR;
  y->rank = 2;
  y->shape[0] = x->shape[1];
  y->shape[1] = x->shape[0];
  return 0;
}

// For each of y's rows, the place of its first entry.
static int64_t* row_starts(LockstepCall* call, const LockstepTensor* y) {
  const size_t bytes = (size_t)y->shape[0] * sizeof(int64_t);
  int64_t* starts = call->scratch(call, bytes);
  return starts ? memcpy(starts, y->offsets, bytes) : NULL;
}

static int forward(LockstepCall* call) {
  const LockstepTensor* x = call->inputs[0];
  LockstepTensor* y = call->outputs[0];
  if (call->allocate(call, y, x->stored)) return 1;
  for (int64_t i = 0; i < x->stored; ++i) ++y->offsets[x->indices[i] + 1];
  for (int64_t row = 0; row < y->shape[0]; ++row) y->offsets[row + 1] += y->offsets[row];
  int64_t* next = row_starts(call, y);
  if (!next) return 1;
  for (int64_t row = 0; row < x->shape[0]; ++row) {
    for (int64_t i = x->offsets[row]; i < x->offsets[row + 1]; ++i) {
      const int64_t place = next[x->indices[i]]++;
      y->indices[place] = row;
      ((float*)y->values)[place] = ((const float*)x->values)[i];
    }
  }
  return 0;
}

static int backward(LockstepCall* call) {
  const LockstepTensor* dy = call->output_gradients[0];
  LockstepTensor* dx = call->input_gradients[0];
  int64_t* next = row_starts(call, dy);
  if (!next || call->allocate(call, dx, 0)) return 1;
  for (int64_t i = 0; i < dx->stored; ++i)
    ((float*)dx->values)[i] = ((const float*)dy->values)[next[dx->indices[i]]++];
  return 0;
}

const LockstepPlugin* lockstep_plugin(void) {
  static const LockstepOperator transpose = {.struct_size = sizeof(LockstepOperator),
                                             .name = "csr_transpose",
                                             .version = 1,
                                             .devices = LOCKSTEP_CPU,
                                             .input_count = 1,
                                             .output_count = 1,
                                             .infer = infer,
                                             .forward = forward,
                                             .backward = backward};
  static const LockstepOperator* const operators[] = {&transpose};
  static const LockstepPlugin plugin = {sizeof(LockstepPlugin), LOCKSTEP_PLUGIN_ABI_VERSION, 1,
                                        operators};
  return &plugin;
}
