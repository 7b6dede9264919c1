// LSTM and GRU over sequences of any lengths, with PyTorch's formulas and layouts. Memory follows
// the number of tokens, and so does arithmetic, but a GPU's launches follow the longest sequence.
// For padded input, see Unpad and Pad.

#ifndef LOCKSTEP_OPS_RNN_RECURRENT_H_
#define LOCKSTEP_OPS_RNN_RECURRENT_H_

#include <cstdint>
#include <vector>

#include "ops/ragged/ragged.h"
#include "ops/random/random.h"
#include "ops/tensor/tensor.h"

namespace [[gnu::visibility("default")]] lockstep {

enum class CellKind : uint8_t { kLstm, kGru };

// The gates are i, f, g, o for an LSTM, and r, z, n for a GRU.
constexpr int64_t GateCount(CellKind kind) { return kind == CellKind::kLstm ? 4 : 3; }

// One direction of one layer.
struct CellWeights {
  Tensor weight_ih;  // [gates * hidden, inputs]
  Tensor weight_hh;  // [gates * hidden, hidden]
  Tensor bias_ih;    // [gates * hidden]
  Tensor bias_hh;    // [gates * hidden]
};

// Each is [layers * directions, sequences, hidden]. A GRU has no `cell`.
struct RecurrentState {
  Tensor hidden;
  Tensor cell;
};

struct RecurrentOptions {
  // The reverse direction starts at each sequence's own end.
  bool bidirectional = false;
  // An undefined part is zero.
  RecurrentState initial;
  // On the outputs of every layer but the last.
  double dropout = 0;
  Noise noise;
  // If defined, the sequences hold ids, and the inputs are those rows of this table. That equals a
  // Lookup first, but a CPU multiplies each distinct row only once.
  Tensor table;
  // On a GPU, runs cuDNN's RNN in place of Lockstep's kernels, except on a batch that has a
  // sequence beyond cuDNN's limit of 65,535 tokens.
  bool use_cudnn = false;
};

struct RecurrentResult {
  // The last layer's, [tokens, directions * hidden].
  Ragged outputs;
  // An empty sequence keeps its initial state.
  RecurrentState last;
};

// x holds [tokens, inputs]. `weights` go layer by layer, the forward direction before the reverse.
RecurrentResult Lstm(const Ragged& x, const std::vector<CellWeights>& weights,
                     const RecurrentOptions& options = {});
RecurrentResult Gru(const Ragged& x, const std::vector<CellWeights>& weights,
                    const RecurrentOptions& options = {});

}  // namespace lockstep

#endif  // LOCKSTEP_OPS_RNN_RECURRENT_H_
