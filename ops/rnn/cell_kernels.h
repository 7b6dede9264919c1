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
  int64_t product_pitch;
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

// Sequences by length. The rows of a state hold the onward direction from the shortest sequence to
// the longest, and then the reverse direction from the longest to the shortest. So the longest n of
// both are neighbours for any n, and one batched product takes them.
struct LengthOrder {
  const int64_t* starts;  // As in Ragged.
  int64_t sequences;
  // Longest first, with each sequence's number in the low `sequence_bits`.
  const int64_t* keys;
  int sequence_bits;
};

// Writes the keys that, once sorted, are those of `order`. No sequence is longer than `steps`.
struct LengthKeys {
  LengthOrder order;
  int64_t steps;
  int64_t* unsorted;
};

// Copies a hidden and a cell state of [directions, sequences, width], to or from the order's rows.
template <typename T>
struct MoveState {
  LengthOrder order;
  int64_t directions;
  int64_t width;
  bool to_sorted;
  const T* from[2];  // Null for zeros.
  T* to[2];          // A GRU's second is null.
};

// Step number `step` of CellForward or CellBackward, for those of the longest `rows` sequences in
// each direction that have not ended. Both directions point to the start of one state, whose rows
// are in `order`. Going back, an LSTM clears `hidden`.
template <typename Cell>
struct Masked {
  Cell onward;
  Cell reverse;
  LengthOrder order;
  int64_t directions;
  int64_t rows;
  int64_t step;
};

template <typename T>
using MaskedForward = Masked<CellForward<T>>;
template <typename T>
using MaskedBackward = Masked<CellBackward<T>>;

}  // namespace lockstep::kernels

#ifdef LOCKSTEP_TARGET

#include <type_traits>

#include "ops/primitives/kernel.h"

namespace lockstep::LOCKSTEP_TARGET {

constexpr int64_t kCellCost = 32;

// Tokens of one step lie far apart, so each tile asks for its columns of a later row's token.
template <typename T>
LOCKSTEP_DEVICE int64_t LaterToken(const kernels::CellStep<T>& s, int64_t row) {
  return s.first_tokens[math::Min(row + 2, s.rows - 1)] + s.shift;
}

template <bool kIsLstm, typename T>
LOCKSTEP_DEVICE void PrefetchGates(const T* columns, int64_t width) {
  for (int gate = 0; gate < (kIsLstm ? 4 : 3); ++gate) Prefetch(columns + gate * width);
}

template <bool kIsLstm, typename T>
LOCKSTEP_DEVICE void PrefetchKept(const kernels::CellStep<T>& s, int64_t token, int64_t column) {
  PrefetchGates<kIsLstm>(s.kept_gates + token * s.gate_pitch + column, s.width);
  Prefetch(s.kept_extra + token * s.width + column);
}

// Writes a token's gates side by side.
template <typename Tile, typename T, typename... V>
LOCKSTEP_INLINE void StoreGates(Tile tile, T* row, int64_t width, V... gates) {
  ((tile.Store(row, gates), row += width), ...);
}

// One row's cell at `token`. It asks ahead for the memory of the token `later`.
template <bool kIsLstm, typename T, typename Tile>
LOCKSTEP_DEVICE void RunCell(const kernels::CellForward<T>& k, int64_t row, int64_t token,
                             int64_t later, Tile tile) {
  const kernels::CellStep<T>& s = k.step;
  const auto projection_of = [&](int64_t of) {
    return k.projections + (k.row_of_token != nullptr ? k.row_of_token[of] : of) * s.gate_pitch;
  };
  PrefetchGates<kIsLstm>(projection_of(later) + tile.column, s.width);
  Prefetch(k.outputs + later * s.output_pitch + tile.column);
  if (s.kept_gates != nullptr) {
    PrefetchKept<kIsLstm>(s, later, tile.column);
    Prefetch(s.kept_hidden + later * s.width + tile.column);
  }

  const T* const projection = projection_of(token);
  const auto from_input = [&](int gate) {
    return tile.Load(projection + gate * s.width) + tile.Load(k.bias_ih + gate * s.width);
  };
  const auto from_hidden = [&](int gate) {
    return tile.Load(s.products + row * s.product_pitch + gate * s.width) +
           tile.Load(k.bias_hh + gate * s.width);
  };
  const auto before = tile.Load(s.hidden + row * s.width);
  const auto finish = [&](auto hidden, auto extra, auto... gates) {
    tile.Store(s.hidden + row * s.width, hidden);
    tile.Store(k.outputs + token * s.output_pitch, hidden);
    if (s.kept_gates == nullptr) return;
    StoreGates(tile, s.kept_gates + token * s.gate_pitch, s.width, gates...);
    tile.Store(s.kept_hidden + token * s.width, before);
    tile.Store(s.kept_extra + token * s.width, extra);
  };
  if (kIsLstm) {
    const auto i = math::Sigmoid(from_input(0) + from_hidden(0));
    const auto f = math::Sigmoid(from_input(1) + from_hidden(1));
    const auto g = math::Tanh(from_input(2) + from_hidden(2));
    const auto o = math::Sigmoid(from_input(3) + from_hidden(3));
    const auto cell_before = tile.Load(s.cell + row * s.width);
    const auto cell = f * cell_before + i * g;
    tile.Store(s.cell + row * s.width, cell);
    finish(o * math::Tanh(cell), cell_before, i, f, g, o);
  } else {
    const auto r = math::Sigmoid(from_input(0) + from_hidden(0));
    const auto z = math::Sigmoid(from_input(1) + from_hidden(1));
    const auto n = math::Tanh(from_input(2) + r * from_hidden(2));
    finish(n + z * (before - n), from_hidden(2), r, z, n);
  }
}

template <bool kIsLstm, typename T, typename Tile>
LOCKSTEP_DEVICE void RunCell(const kernels::CellBackward<T>& k, int64_t row, int64_t token,
                             int64_t later, Tile tile) {
  const kernels::CellStep<T>& s = k.step;
  PrefetchKept<kIsLstm>(s, later, tile.column);
  T* const gates = s.kept_gates + token * s.gate_pitch;
  const auto gate = [&](int index) { return tile.Load(gates + index * s.width); };
  const auto store_for_products = [&](auto... gradients) {
    StoreGates(tile, s.products + row * s.product_pitch, s.width, gradients...);
    StoreGates(tile, gates, s.width, gradients...);
  };

  auto d_hidden = tile.Load(s.hidden + row * s.width);
  if (k.d_outputs != nullptr) d_hidden += tile.Load(k.d_outputs + token * s.output_pitch);
  const auto extra = tile.Load(s.kept_extra + token * s.width);
  if (kIsLstm) {
    const auto i = gate(0), f = gate(1), g = gate(2), o = gate(3);
    const auto squashed = math::Tanh(f * extra + i * g);
    const auto d_cell =
        tile.Load(s.cell + row * s.width) + d_hidden * o * (1 - squashed * squashed);
    const auto d_i = d_cell * g * i * (1 - i);
    const auto d_f = d_cell * extra * f * (1 - f);
    const auto d_g = d_cell * i * (1 - g * g);
    const auto d_o = d_hidden * squashed * o * (1 - o);
    tile.Store(s.cell + row * s.width, d_cell * f);
    store_for_products(d_i, d_f, d_g, d_o);
  } else {
    const auto r = gate(0), z = gate(1), n = gate(2);
    const auto d_n = d_hidden * (1 - z) * (1 - n * n);
    const auto d_z = d_hidden * (tile.Load(s.kept_hidden + token * s.width) - n) * z * (1 - z);
    const auto d_r = d_n * extra * r * (1 - r);
    tile.Store(s.hidden + row * s.width, d_hidden * z);
    store_for_products(d_r, d_z, d_n * r);
    StoreGates(tile, k.d_projections + token * s.gate_pitch, s.width, d_r, d_z, d_n);
  }
}

template <bool kIsLstm, typename T, typename Cell>
void RunRows(Queue queue, const Cell& k) {
  const auto run = [=] LOCKSTEP_DEVICE(int64_t row, auto tile) {
    RunCell<kIsLstm>(k, row, k.step.first_tokens[row] + k.step.shift, LaterToken(k.step, row),
                     tile);
  };
  ForEachTile<T>(queue, k.step.rows, k.step.width, run, kCellCost);
}

LOCKSTEP_DEVICE inline int64_t SequenceOfRow(const kernels::LengthOrder& order, int64_t row) {
  const int64_t place = row < order.sequences ? order.sequences - 1 - row : row - order.sequences;
  return order.keys[place] & ((int64_t{1} << order.sequence_bits) - 1);
}

void Run(Queue queue, const kernels::LengthKeys& k) {
  ParallelFor(queue, k.order.sequences, [=] LOCKSTEP_DEVICE(int64_t i) {
    const int64_t length = k.order.starts[i + 1] - k.order.starts[i];
    k.unsorted[i] = (k.steps - length) << k.order.sequence_bits | i;
  });
}

template <typename T>
void Run(Queue queue, const kernels::MoveState<T>& k) {
  const int64_t sequences = k.order.sequences;
  const auto move = [=] LOCKSTEP_DEVICE(int64_t sorted, auto tile) {
    const int64_t unsorted = (sorted < sequences ? 0 : sequences) + SequenceOfRow(k.order, sorted);
    const int64_t from = (k.to_sorted ? unsorted : sorted) * k.width;
    const int64_t to = (k.to_sorted ? sorted : unsorted) * k.width;
    for (int part = 0; part < 2 && k.to[part] != nullptr; ++part) {
      tile.Store(k.to[part] + to,
                 k.from[part] != nullptr ? tile.Load(k.from[part] + from) : tile.Splat(0));
    }
  };
  ForEachTile<T>(queue, k.directions * sequences, k.width, move);
}

template <bool kIsLstm, typename T, typename Cell>
void RunMasked(Queue queue, const kernels::Masked<Cell>& k) {
  const auto run = [=] LOCKSTEP_DEVICE(int64_t index, auto tile) {
    const bool is_reverse = index >= k.rows;
    const int64_t row = k.order.sequences - k.rows + index;
    const int64_t sequence = SequenceOfRow(k.order, row);
    const int64_t begin = k.order.starts[sequence];
    const int64_t end = k.order.starts[sequence + 1];
    if (k.step >= end - begin) return;
    const int64_t token = is_reverse ? end - 1 - k.step : begin + k.step;
    const Cell cell = is_reverse ? k.reverse : k.onward;
    RunCell<kIsLstm>(cell, row, token, token, tile);
    if (kIsLstm && std::is_same_v<Cell, kernels::CellBackward<T>>)
      tile.Store(cell.step.hidden + row * cell.step.width, tile.Splat(0));
  };
  ForEachTile<T>(queue, k.directions * k.rows, k.onward.step.width, run, kCellCost);
}

template <template <typename> typename Cell, typename T>
void Run(Queue queue, const Cell<T>& k) {
  k.step.is_lstm ? RunRows<true, T>(queue, k) : RunRows<false, T>(queue, k);
}

template <template <typename> typename Cell, typename T>
void Run(Queue queue, const kernels::Masked<Cell<T>>& k) {
  k.onward.step.is_lstm ? RunMasked<true, T>(queue, k) : RunMasked<false, T>(queue, k);
}

LOCKSTEP_EXPORT_FLOATING(kernels::CellForward);
LOCKSTEP_EXPORT_FLOATING(kernels::CellBackward);
LOCKSTEP_EXPORT(kernels::LengthKeys);
LOCKSTEP_EXPORT_FLOATING(kernels::MoveState);
LOCKSTEP_EXPORT_FLOATING(kernels::MaskedForward);
LOCKSTEP_EXPORT_FLOATING(kernels::MaskedBackward);

}  // namespace lockstep::LOCKSTEP_TARGET

#endif  // LOCKSTEP_TARGET
#endif  // LOCKSTEP_OPS_RNN_CELL_KERNELS_H_
