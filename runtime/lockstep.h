// Lockstep's public API: what the headers below declare, except for what names namespace
// `internal`. The shared library exports only what is declared in their `visibility("default")`
// blocks.

#ifndef LOCKSTEP_RUNTIME_LOCKSTEP_H_
#define LOCKSTEP_RUNTIME_LOCKSTEP_H_

// IWYU pragma: begin_exports
#include "comm/communicator.h"
#include "comm/exchange_options.h"
#include "comm/mpi_communicator.h"
#include "comm/sparse_all_reduce.h"
#include "ops/control/control_flow.h"
#include "ops/conv/batch_norm.h"
#include "ops/conv/conv.h"
#include "ops/elementwise/elementwise.h"
#include "ops/engine/device.h"
#include "ops/engine/dlpack.h"
#include "ops/engine/dtype.h"
#include "ops/engine/error.h"
#include "ops/engine/precision.h"
#include "ops/engine/shape.h"
#include "ops/engine/tape.h"
#include "ops/engine/tensor.h"
#include "ops/linalg/matmul.h"
#include "ops/linalg/svd.h"
#include "ops/loss/loss.h"
#include "ops/plugin/plugin.h"
#include "ops/ragged/ragged.h"
#include "ops/random/random.h"
#include "ops/reduce/reduce.h"
#include "ops/rnn/recurrent.h"
#include "ops/shape/shape_ops.h"
#include "ops/sparse/sparse.h"
#include "runtime/checkpoint/safetensors.h"
#include "runtime/data/dataset.h"
#include "runtime/data/libsvm.h"
#include "runtime/models/trained_model.h"
#include "runtime/nn/layers.h"
#include "runtime/nn/module.h"
#include "runtime/optim/options.h"
#include "runtime/train/evaluate.h"
#include "runtime/train/train.h"
#include "runtime/train/world.h"
// IWYU pragma: end_exports

#endif  // LOCKSTEP_RUNTIME_LOCKSTEP_H_
