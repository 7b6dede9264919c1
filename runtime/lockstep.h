// Lockstep's public API: what the headers below declare, except for what names namespace
// `internal`. The shared library exports only what is declared in their `visibility("default")`
// blocks.

#ifndef LOCKSTEP_RUNTIME_LOCKSTEP_H_
#define LOCKSTEP_RUNTIME_LOCKSTEP_H_

// IWYU pragma: begin_exports
#include "comm/gradients/exchange_options.h"
#include "comm/group/communicator.h"
#include "comm/sparse/sparse_all_reduce.h"
#include "comm/transport/message.h"
#include "comm/transport/mpi_communicator.h"
#include "ops/autograd/tape.h"
#include "ops/base/error.h"
#include "ops/control/control_flow.h"
#include "ops/conv/conv.h"
#include "ops/device/device.h"
#include "ops/device/precision.h"
#include "ops/elementwise/elementwise.h"
#include "ops/linalg/matmul.h"
#include "ops/linalg/svd.h"
#include "ops/loss/loss.h"
#include "ops/norm/batch_norm.h"
#include "ops/plugin/plugin.h"
#include "ops/ragged/ragged.h"
#include "ops/random/random.h"
#include "ops/reduce/reduce.h"
#include "ops/rnn/recurrent.h"
#include "ops/shape/shape_ops.h"
#include "ops/sparse/sparse.h"
#include "ops/tensor/dlpack.h"
#include "ops/tensor/dtype.h"
#include "ops/tensor/shape.h"
#include "ops/tensor/tensor.h"
#include "runtime/data/dataset.h"
#include "runtime/ingest/formats/libsvm.h"
#include "runtime/io/named_tensor.h"
#include "runtime/io/safetensors.h"
#include "runtime/job/trained_model.h"
#include "runtime/models/factorization_machine.h"
#include "runtime/models/lstm_classifier.h"
#include "runtime/models/lstm_encoder.h"
#include "runtime/models/lstm_language_model.h"
#include "runtime/models/resnet.h"
#include "runtime/models/sparse_mlp.h"
#include "runtime/nn/layers.h"
#include "runtime/nn/module.h"
#include "runtime/nn/weights.h"
#include "runtime/observe/metrics.h"
#include "runtime/optim/options.h"
#include "runtime/train/evaluate.h"
#include "runtime/train/train.h"
#include "runtime/world/world.h"
// IWYU pragma: end_exports

#endif  // LOCKSTEP_RUNTIME_LOCKSTEP_H_
