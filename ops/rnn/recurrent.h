// Recurrent layers over sequences of any lengths, with PyTorch's formulas and layouts. Memory and
// arithmetic grow with the number of tokens, and a GPU's kernel launches with the longest sequence.
// For padded input, see Unpad and Pad.

#ifndef LOCKSTEP_OPS_RNN_RECURRENT_H_
#define LOCKSTEP_OPS_RNN_RECURRENT_H_

#include <cstdint>
#include <limits>
#include <vector>

#include "ops/ragged/ragged.h"
#include "ops/random/random.h"
#include "ops/tensor/tensor.h"

namespace [[gnu::visibility("default")]] lockstep {

// kTanh and kRelu are the two kinds of PyTorch's nn.RNN.
enum class CellKind : uint8_t { kLstm, kGru, kTanh, kRelu };

// The gates are i, f, g, o for an LSTM, and r, z, n for a GRU. The other cells count as one gate.
constexpr int64_t GateCount(CellKind kind) {
  return kind == CellKind::kLstm ? 4 : kind == CellKind::kGru ? 3 : 1;
}

// The weights of one direction of one layer. `outputs` is the width of its hidden state: `hidden`,
// unless weight_hr projects it.
struct CellWeights {
  Tensor weight_ih;  // [gates * hidden, inputs]
  Tensor weight_hh;  // [gates * hidden, outputs]
  Tensor bias_ih;    // [gates * hidden]
  Tensor bias_hh;    // [gates * hidden]
  // [outputs, hidden] for an LSTM with PyTorch's proj_size, and otherwise undefined.
  Tensor weight_hr;
};

struct RecurrentState {
  // [layers * directions, sequences, outputs].
  Tensor hidden;
  // [layers * directions, sequences, hidden]. Only an LSTM has it.
  Tensor cell;
};

// Limits an LSTM's cell state at each step, before its tanh, as MXNet's lstm_state_clip_min and
// lstm_state_clip_max do. No gradient passes a value that was clipped, and NaN stays NaN.
struct CellClip {
  double min = -std::numeric_limits<double>::infinity();
  double max = std::numeric_limits<double>::infinity();

  bool operator==(const CellClip&) const = default;
};

struct RecurrentOptions {
  // The reverse direction starts at each sequence's own end.
  bool bidirectional = false;
  // The state before the first token. An undefined part is zero.
  RecurrentState initial;
  // The dropout rate on the outputs of every layer but the last. It is drawn from `noise`.
  double dropout = 0;
  Noise noise;
  // If defined, the sequences hold ids, and the inputs are those rows of this table. That equals a
  // Lookup first, but a CPU multiplies each distinct row only once.
  Tensor table;
  // On a GPU, runs cuDNN's RNN in place of Lockstep's kernels, except on a batch that has a
  // sequence beyond cuDNN's limit of 65,535 tokens. It takes no projection and no clipping.
  bool use_cudnn = false;
  CellClip cell_clip = {};
};

struct RecurrentResult {
  // The last layer's hidden state at each token, [tokens, directions * outputs].
  Ragged outputs;
  // The state after each sequence's last step. An empty sequence keeps its initial state.
  RecurrentState last;
};

// x holds [tokens, inputs]. `weights` go layer by layer, the forward direction before the reverse.
RecurrentResult Recurrent(CellKind kind, const Ragged& x, const std::vector<CellWeights>& weights,
                          const RecurrentOptions& options = {});
// Recurrent with kLstm, and with kGru.
RecurrentResult Lstm(const Ragged& x, const std::vector<CellWeights>& weights,
                     const RecurrentOptions& options = {});
RecurrentResult Gru(const Ragged& x, const std::vector<CellWeights>& weights,
                    const RecurrentOptions& options = {});

}  // namespace lockstep

#endif  // LOCKSTEP_OPS_RNN_RECURRENT_H_
