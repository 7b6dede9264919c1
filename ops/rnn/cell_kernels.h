#ifndef LOCKSTEP_OPS_RNN_CELL_KERNELS_H_
#define LOCKSTEP_OPS_RNN_CELL_KERNELS_H_

#include <cstdint>

#include "ops/primitives/arguments.h"

namespace lockstep::kernels {

// Each cell finishes a step after a matrix product. kProjection only passes that product on: an
// LSTM with a projection runs it after kLstm at each step, on the product with weight_hr.
enum class CellType : uint8_t { kLstm, kGru, kTanh, kRelu, kProjection };

LOCKSTEP_INLINE constexpr int GatesIn(CellType type) {
  return type == CellType::kLstm ? 4 : type == CellType::kGru ? 3 : 1;
}

// The range to which an LSTM clips its cell state, if `clips` is set.
template <typename T>
struct CellLimits {
  bool clips;
  T min;
  T max;
};

// One step of `rows` sequences in one direction. Row r is at token first_tokens[r] + shift.
template <typename T>
struct CellStep {
  CellType type;
  CellLimits<T> limits;
  int64_t width;
  int64_t gate_pitch;
  int64_t product_pitch;
  int64_t output_pitch;
  int64_t rows;
  const int64_t* first_tokens;
  int64_t shift;

  // The state, which has a row for each sequence and is updated in place. In the backward pass it
  // holds the state's gradients.
  T* hidden;
  T* cell;
  T* products;  // The result of the step's matrix product.

  // The `kept_` arrays have a row for each token, which the forward pass saves for the backward
  // pass. They are null if nothing will read them.
  T* kept_gates;   // The backward pass replaces them by the gradients of the products.
  T* kept_hidden;  // The hidden state before the step.
  T* kept_extra;   // An LSTM's cell state before the step, or a GRU's product for n.
};

// kProjection reads none of the inputs and biases.
template <typename T>
struct CellForward {
  CellStep<T> step;
  const T* input_products;      // The inputs times the input weights.
  const int64_t* row_of_token;  // Null if each token has its own row of `input_products`.
  const T* bias_ih;
  const T* bias_hh;
  T* outputs;
};

// A GRU leaves in `hidden` the gradient that bypasses its matrix product. Other cells have none.
template <typename T>
struct CellBackward {
  CellStep<T> step;
  const T* d_outputs;   // Null for zero.
  T* d_input_products;  // By token. Only a GRU writes them: for other cells they are `kept_gates`.
};

// Sequences by length. The rows of a state hold the onward direction from the shortest sequence to
// the longest, and then the reverse direction from the longest to the shortest. So the longest n of
// both are neighbours for any n, and one batched product takes them.
struct LengthOrder {
  const int64_t* starts;  // Each sequence's first token, and then the number of tokens.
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
  T* to[2];          // The second is null to copy only one part.
};

// Step number `step` of CellForward or CellBackward, for those of the longest `rows` sequences in
// each direction that have not ended. Both directions point to the start of one state, whose rows
// are in `order`. The backward pass clears `hidden`, except for a GRU.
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

using kernels::CellType;

constexpr int64_t kCellCost = 32;

// The token whose memory a row prefetches, since the tokens of one step lie far apart.
template <typename T>
LOCKSTEP_DEVICE int64_t LaterToken(const kernels::CellStep<T>& s, int64_t row) {
  return s.first_tokens[math::Min(row + 2, s.rows - 1)] + s.shift;
}

template <CellType kType, typename T>
LOCKSTEP_DEVICE void PrefetchGates(const T* columns, int64_t width) {
  for (int gate = 0; gate < kernels::GatesIn(kType); ++gate) Prefetch(columns + gate * width);
}

template <CellType kType, typename T>
LOCKSTEP_DEVICE void PrefetchKept(const kernels::CellStep<T>& s, int64_t token, int64_t column) {
  PrefetchGates<kType>(s.kept_gates + token * s.gate_pitch + column, s.width);
  if (kernels::GatesIn(kType) > 1) Prefetch(s.kept_extra + token * s.width + column);
}

template <typename T, typename Tile, typename V>
LOCKSTEP_INLINE V Clipped(const kernels::CellLimits<T>& limits, Tile tile, V cell) {
  if (!limits.clips) return cell;
  return math::Min(math::Max(cell, tile.Splat(limits.min)), tile.Splat(limits.max));
}

// Writes a token's gates side by side.
template <typename Tile, typename T, typename... V>
LOCKSTEP_INLINE void StoreGates(Tile tile, T* row, int64_t width, V... gates) {
  ((tile.Store(row, gates), row += width), ...);
}

// Runs one row's cell at `token`, and prefetches the memory of the token `later`.
template <CellType kType, typename T, typename Tile>
LOCKSTEP_DEVICE void RunCell(const kernels::CellForward<T>& k, int64_t row, int64_t token,
                             int64_t later, Tile tile) {
  const kernels::CellStep<T>& s = k.step;
  const auto before = tile.Load(s.hidden + row * s.width);
  const auto store_hidden = [&](auto hidden) {
    tile.Store(s.hidden + row * s.width, hidden);
    tile.Store(k.outputs + token * s.output_pitch, hidden);
    if (s.kept_hidden != nullptr) tile.Store(s.kept_hidden + token * s.width, before);
  };
  if (kType == CellType::kProjection)
    return store_hidden(tile.Load(s.products + row * s.product_pitch));

  const auto input_product_of = [&](int64_t of) {
    return k.input_products + (k.row_of_token != nullptr ? k.row_of_token[of] : of) * s.gate_pitch;
  };
  PrefetchGates<kType>(input_product_of(later) + tile.column, s.width);
  Prefetch(k.outputs + later * s.output_pitch + tile.column);
  if (s.kept_gates != nullptr) PrefetchKept<kType>(s, later, tile.column);
  if (s.kept_hidden != nullptr) Prefetch(s.kept_hidden + later * s.width + tile.column);

  const T* const input_product = input_product_of(token);
  const auto from_input = [&](int gate) {
    return tile.Load(input_product + gate * s.width) + tile.Load(k.bias_ih + gate * s.width);
  };
  const auto from_hidden = [&](int gate) {
    return tile.Load(s.products + row * s.product_pitch + gate * s.width) +
           tile.Load(k.bias_hh + gate * s.width);
  };
  const auto finish = [&](auto hidden, auto extra, auto... gates) {
    store_hidden(hidden);
    if (s.kept_gates == nullptr) return;
    StoreGates(tile, s.kept_gates + token * s.gate_pitch, s.width, gates...);
    tile.Store(s.kept_extra + token * s.width, extra);
  };
  if (kType == CellType::kLstm) {
    const auto i = math::Sigmoid(from_input(0) + from_hidden(0));
    const auto f = math::Sigmoid(from_input(1) + from_hidden(1));
    const auto g = math::Tanh(from_input(2) + from_hidden(2));
    const auto o = math::Sigmoid(from_input(3) + from_hidden(3));
    const auto cell_before = tile.Load(s.cell + row * s.width);
    const auto cell = Clipped(s.limits, tile, f * cell_before + i * g);
    tile.Store(s.cell + row * s.width, cell);
    finish(o * math::Tanh(cell), cell_before, i, f, g, o);
  } else if (kType == CellType::kGru) {
    const auto r = math::Sigmoid(from_input(0) + from_hidden(0));
    const auto z = math::Sigmoid(from_input(1) + from_hidden(1));
    const auto n = math::Tanh(from_input(2) + r * from_hidden(2));
    finish(n + z * (before - n), from_hidden(2), r, z, n);
  } else {
    const auto sum = from_input(0) + from_hidden(0);
    const auto hidden = kType == CellType::kTanh ? math::Tanh(sum) : math::Max(sum, tile.Splat(0));
    store_hidden(hidden);
    if (s.kept_gates != nullptr) tile.Store(s.kept_gates + token * s.gate_pitch, hidden);
  }
}

template <CellType kType, typename T, typename Tile>
LOCKSTEP_DEVICE void RunCell(const kernels::CellBackward<T>& k, int64_t row, int64_t token,
                             int64_t later, Tile tile) {
  const kernels::CellStep<T>& s = k.step;
  PrefetchKept<kType>(s, later, tile.column);
  T* const gates = s.kept_gates + token * s.gate_pitch;
  const auto gate = [&](int index) { return tile.Load(gates + index * s.width); };
  const auto store_for_products = [&](auto... gradients) {
    StoreGates(tile, s.products + row * s.product_pitch, s.width, gradients...);
    StoreGates(tile, gates, s.width, gradients...);
  };

  auto d_hidden = tile.Load(s.hidden + row * s.width);
  if (k.d_outputs != nullptr) d_hidden += tile.Load(k.d_outputs + token * s.output_pitch);
  if (kType == CellType::kLstm) {
    const auto cell_before = tile.Load(s.kept_extra + token * s.width);
    const auto i = gate(0), f = gate(1), g = gate(2), o = gate(3);
    const auto unclipped = f * cell_before + i * g;
    const auto cell = Clipped(s.limits, tile, unclipped);
    const auto squashed = math::Tanh(cell);
    auto d_cell = tile.Load(s.cell + row * s.width) + d_hidden * o * (1 - squashed * squashed);
    if (s.limits.clips) d_cell = math::Select(cell == unclipped, d_cell, tile.Splat(0));
    const auto d_i = d_cell * g * i * (1 - i);
    const auto d_f = d_cell * cell_before * f * (1 - f);
    const auto d_g = d_cell * i * (1 - g * g);
    const auto d_o = d_hidden * squashed * o * (1 - o);
    tile.Store(s.cell + row * s.width, d_cell * f);
    store_for_products(d_i, d_f, d_g, d_o);
  } else if (kType == CellType::kGru) {
    const auto r = gate(0), z = gate(1), n = gate(2);
    const auto d_n = d_hidden * (1 - z) * (1 - n * n);
    const auto d_z = d_hidden * (tile.Load(s.kept_hidden + token * s.width) - n) * z * (1 - z);
    const auto d_r = d_n * tile.Load(s.kept_extra + token * s.width) * r * (1 - r);
    tile.Store(s.hidden + row * s.width, d_hidden * z);
    store_for_products(d_r, d_z, d_n * r);
    StoreGates(tile, k.d_input_products + token * s.gate_pitch, s.width, d_r, d_z, d_n);
  } else if (kType == CellType::kTanh) {
    store_for_products(d_hidden * (1 - gate(0) * gate(0)));
  } else if (kType == CellType::kRelu) {
    store_for_products(math::Select(gate(0) > tile.Splat(0), d_hidden, tile.Splat(0)));
  } else {
    store_for_products(d_hidden);
  }
}

template <CellType kType, typename T, typename Cell>
void RunCells(Queue queue, const Cell& k) {
  const auto run = [=] LOCKSTEP_DEVICE(int64_t row, auto tile) {
    RunCell<kType>(k, row, k.step.first_tokens[row] + k.step.shift, LaterToken(k.step, row), tile);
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

template <CellType kType, typename T, typename Cell>
void RunCells(Queue queue, const kernels::Masked<Cell>& k) {
  const auto run = [=] LOCKSTEP_DEVICE(int64_t index, auto tile) {
    const bool is_reverse = index >= k.rows;
    const int64_t row = k.order.sequences - k.rows + index;
    const int64_t sequence = SequenceOfRow(k.order, row);
    const int64_t begin = k.order.starts[sequence];
    const int64_t end = k.order.starts[sequence + 1];
    if (k.step >= end - begin) return;
    const int64_t token = is_reverse ? end - 1 - k.step : begin + k.step;
    const Cell cell = is_reverse ? k.reverse : k.onward;
    RunCell<kType>(cell, row, token, token, tile);
    if (kType != CellType::kGru && std::is_same_v<Cell, kernels::CellBackward<T>>)
      tile.Store(cell.step.hidden + row * cell.step.width, tile.Splat(0));
  };
  ForEachTile<T>(queue, k.directions * k.rows, k.onward.step.width, run, kCellCost);
}

template <typename T, typename Cells>
void RunCellsOfType(CellType type, Queue queue, const Cells& k) {
  switch (type) {
    case CellType::kLstm:
      return RunCells<CellType::kLstm, T>(queue, k);
    case CellType::kGru:
      return RunCells<CellType::kGru, T>(queue, k);
    case CellType::kTanh:
      return RunCells<CellType::kTanh, T>(queue, k);
    case CellType::kRelu:
      return RunCells<CellType::kRelu, T>(queue, k);
    case CellType::kProjection:
      return RunCells<CellType::kProjection, T>(queue, k);
  }
}

template <template <typename> typename Cell, typename T>
void Run(Queue queue, const Cell<T>& k) {
  RunCellsOfType<T>(k.step.type, queue, k);
}

template <template <typename> typename Cell, typename T>
void Run(Queue queue, const kernels::Masked<Cell<T>>& k) {
  RunCellsOfType<T>(k.onward.step.type, queue, k);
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
