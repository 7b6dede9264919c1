// Written against the first release. It never changes, and every later release must load it.

#include "lockstep_plugin.h"

static int Infer(LockstepCall* call) {
  const LockstepTensor* x = call->inputs[0];
  LockstepTensor* y = call->outputs[0];
  if (x->storage != LOCKSTEP_DENSE || x->dtype != LOCKSTEP_FLOAT32)
    return call->fail(call, "the input must be dense float32");
  y->dtype = x->dtype;
  y->storage = x->storage;
  y->rank = x->rank;
  for (int64_t axis = 0; axis < x->rank; ++axis) y->shape[axis] = x->shape[axis];
  return 0;
}

static int Scale(const LockstepCall* call, const LockstepTensor* from, LockstepTensor* to) {
  for (int64_t i = 0; i < from->stored; ++i)
    ((float*)to->values)[i] = (float)call->attributes[0]->number * ((float*)from->values)[i];
  return 0;
}

static int Forward(LockstepCall* call) { return Scale(call, call->inputs[0], call->outputs[0]); }

static int Backward(LockstepCall* call) {
  return call->allocate(call, call->input_gradients[0], 0) ||
         Scale(call, call->output_gradients[0], call->input_gradients[0]);
}

static const LockstepAttribute kFactor = {sizeof(LockstepAttribute), "factor", LOCKSTEP_NUMBER, 1};
static const LockstepAttribute* const kAttributes[] = {&kFactor};
static const LockstepOperator kScale = {sizeof(LockstepOperator),
                                        "scale",
                                        1,
                                        LOCKSTEP_CPU,
                                        1,
                                        1,
                                        1,
                                        kAttributes,
                                        Infer,
                                        Forward,
                                        Backward};
static const LockstepOperator* const kOperators[] = {&kScale};
static const LockstepPlugin kPlugin = {sizeof(LockstepPlugin), LOCKSTEP_PLUGIN_ABI_VERSION, 1,
                                       kOperators};

const LockstepPlugin* lockstep_plugin(void) { return &kPlugin; }
