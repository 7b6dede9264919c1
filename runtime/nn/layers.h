// Layers have the parameter names and layouts of their PyTorch counterparts.

#ifndef LOCKSTEP_RUNTIME_NN_LAYERS_H_
#define LOCKSTEP_RUNTIME_NN_LAYERS_H_

#include <cstdint>
#include <vector>

#include "ops/conv/conv.h"
#include "ops/linalg/cross.h"
#include "ops/norm/batch_norm.h"
#include "ops/rnn/recurrent.h"
#include "ops/tensor/tensor.h"
#include "runtime/nn/module.h"

namespace [[gnu::visibility("default")]] lockstep {

struct LinearOptions {
  bool bias = true;
};

// Maps [..., inputs] to [..., outputs]. Its parameters start uniform within 1 / sqrt(inputs).
struct Linear {
  Linear(const Module& module, int64_t inputs, int64_t outputs, const LinearOptions& options = {});
  Tensor operator()(const Tensor& x) const;

  Tensor weight;
  // Undefined if the layer has no bias.
  Tensor bias;
};

// A table with a row-sparse gradient. Integer ids [...] give [..., width], and a CSR matrix gives
// the weighted sum of rows for each of its own. Starts normal, or at zero for a deviation of 0.
struct Embedding {
  Embedding(const Module& module, int64_t rows, int64_t width, double deviation = 0.1);
  // A table that may be sharded.
  Embedding(const Module& module, int64_t rows, int64_t width, const EmbeddingOptions& options);
  Tensor operator()(const Tensor& input) const;

  Tensor weight;
};

// Linear layers through `sizes`, with ReLU between. They are named 0, 2, 4, ... as in a Sequential.
struct Mlp {
  Mlp(const Module& module, const std::vector<int64_t>& sizes);
  Tensor operator()(const Tensor& x) const;

  std::vector<Linear> layers;
};

// DCNv2's cross layers, as TorchRec's LowRankCrossNet: see Cross. Layer i has the parameters
// "V_kernels.i" and "W_kernels.i", which start as Xavier's normal, and "bias.i", which starts at 0.
struct CrossNet {
  CrossNet(const Module& module, int64_t width, int64_t layers, int64_t rank);
  Tensor operator()(const Tensor& x) const { return Cross(x, weights); }

  std::vector<CrossWeights> weights;
};

struct Conv2dOptions {
  int64_t inputs = 0;
  int64_t outputs = 0;
  // The window's height and width.
  int64_t size = 3;
  Sliding sliding;
  bool bias = true;
};

// A convolution of images [batch, height, width, inputs]. As in torchvision's ResNets, the weight
// starts normal with a variance of 2 / (outputs x size x size). The bias starts at zero.
struct Conv2d {
  Conv2d(const Module& module, const Conv2dOptions& options);
  Tensor operator()(const Tensor& x) const;

  Sliding sliding;
  Tensor weight;
  // Undefined if the layer has no bias.
  Tensor bias;
};

// Batch normalization of [..., channels]. Given Batch::sum_over_ranks, it uses the global batch's
// statistics in training, and its running ones otherwise.
struct BatchNorm {
  // What to fuse after the normalization: adding `residual` if it is defined, and then a ReLU.
  struct Then {
    Tensor residual;
    bool relu = false;
  };

  BatchNorm(const Module& module, int64_t channels);
  Tensor operator()(const Tensor& x, const SumOverBatch& sum_over_ranks) const {
    return (*this)(x, sum_over_ranks, Then());
  }
  Tensor operator()(const Tensor& x, const SumOverBatch& sum_over_ranks, const Then& then) const;

  BatchNormWeights weights;
};

struct RnnOptions {
  CellKind cell = CellKind::kLstm;
  int64_t inputs = 0;
  int64_t hidden = 0;
  int64_t layers = 1;
  bool bidirectional = false;
  // The dropout rate on the outputs of every layer but the last.
  double dropout = 0;
  bool use_cudnn = false;
  // If above 0, an LSTM projects its hidden state to this width, as with PyTorch's proj_size.
  int64_t projection = 0;
  CellClip cell_clip = {};
};

// A stack of recurrent layers, as nn.LSTM, nn.GRU or nn.RNN. Its parameters are "weight_ih_l0",
// "bias_hh_l0_reverse", "weight_hr_l0" and so on, and start uniform within 1 / sqrt(hidden).
struct Rnn {
  // The fields of RecurrentOptions that differ from call to call.
  struct Call {
    RecurrentState initial;
    Noise noise;
    Tensor table;
  };

  Rnn(const Module& module, const RnnOptions& options);
  RecurrentResult operator()(const Ragged& x) const { return (*this)(x, Call()); }
  RecurrentResult operator()(const Ragged& x, const Call& call) const;

  RnnOptions options;
  std::vector<CellWeights> weights;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_NN_LAYERS_H_
