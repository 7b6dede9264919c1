#ifndef LOCKSTEP_OPS_RNN_CELL_KERNELS_H_
#define LOCKSTEP_OPS_RNN_CELL_KERNELS_H_

#include <cstdint>

namespace lockstep::kernels {

// One step of `rows` sequences in one direction. Row r is at token first_tokens[r] + shift.
template <typename T>
struct CellStep {
  bool is_lstm;
  int64_t width;
  int64_t gate_pitch;
  int64_t output_pitch;
  int64_t rows;
  const int64_t* first_tokens;
  int64_t shift;

  // By row, updated in place. In the backward pass these are their gradients.
  T* hidden;
  T* cell;
  T* products;  // hidden times the hidden weights.

  // By token, from the forward pass; null if no backward pass will follow.
  T* kept_gates;   // The backward pass replaces them by the gradients of the products.
  T* kept_hidden;  // Before the step.
  T* kept_extra;   // An LSTM's cell state before the step, or a GRU's product for n.
};

template <typename T>
struct CellForward {
  CellStep<T> step;
  const T* projections;         // The inputs times the input weights.
  const int64_t* row_of_token;  // Null if each token has its own row of the projections.
  const T* bias_ih;
  const T* bias_hh;
  T* outputs;
};

// Leaves in `hidden` what does not pass through the products: for an LSTM, nothing of use.
template <typename T>
struct CellBackward {
  CellStep<T> step;
  const T* d_outputs;  // Null for zero.
  T* d_projections;    // By token. Only a GRU writes them: an LSTM's are its `kept_gates`.
};

// Step number `step` of CellForward or CellBackward, for the rows of both directions that are that
// long. Their tokens follow from `starts`, as in Ragged. Going back, an LSTM clears `hidden`.
template <typename Cell>
struct Masked {
  Cell onward;
  Cell reverse;
  int64_t directions;
  const int64_t* starts;
  int64_t step;
};

template <typename T>
using MaskedForward = Masked<CellForward<T>>;
template <typename T>
using MaskedBackward = Masked<CellBackward<T>>;

}  // namespace lockstep::kernels

#endif  // LOCKSTEP_OPS_RNN_CELL_KERNELS_H_
