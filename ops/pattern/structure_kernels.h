#ifndef LOCKSTEP_OPS_PATTERN_STRUCTURE_KERNELS_H_
#define LOCKSTEP_OPS_PATTERN_STRUCTURE_KERNELS_H_

#include <cstdint>

#include "ops/primitives/arguments.h"

namespace lockstep::kernels {

// out[entry] = row * row_stride + column * column_stride.
struct EntryPositions {
  const int64_t* offsets;
  Indices columns;
  int64_t rows;
  int64_t entries;
  int64_t row_stride;
  int64_t column_stride;
  int64_t* out;
};

// The CSR pattern of ascending row-major positions.
struct SplitPositions {
  const int64_t* positions;
  int64_t entries;
  int64_t rows;
  int64_t width;
  int64_t* offsets;
  int64_t* columns;
};

// out[i] = how many of `sorted` are below needles[i].
struct LowerBounds {
  const int64_t* sorted;
  Count size;
  const int64_t* needles;
  int64_t count;
  int64_t* out;
};

// out[i] = the group that position i is a member of.
struct GroupOfMembers {
  const int64_t* starts;
  const int64_t* members;
  int64_t groups;
  int64_t* out;
};

// out[i] = from[positions[i]], or zero where the position is negative.
template <typename T>
struct Pick {
  const T* from;
  const int64_t* positions;
  int64_t count;
  T* out;
};

// out[positions[i]] = values[i], for distinct positions.
template <typename T>
struct Overwrite {
  const T* values;
  const int64_t* positions;
  int64_t count;
  T* out;
};

// flags[row] = 1 if it holds anything but zeros, else 0; and a 0 after them.
template <typename T>
struct FlagNonzeroRows {
  const T* x;
  int64_t rows;
  int64_t width;
  int64_t* flags;
};

// Lists the flagged rows, from the flags' exclusive scan.
struct ListFlagged {
  const int64_t* scan;
  int64_t rows;
  int64_t* out;
};

}  // namespace lockstep::kernels

#ifdef LOCKSTEP_TARGET

#include "ops/primitives/kernel.h"

namespace lockstep::LOCKSTEP_TARGET {

LOCKSTEP_DEVICE inline int64_t CountBelow(const int64_t* sorted, int64_t size, int64_t needle) {
  int64_t below = 0;
  while (size > 0) {
    const int64_t half = size / 2;
    below += sorted[below + half] < needle ? size - half : 0;
    size = half;
  }
  return below;
}

void Run(Queue queue, const kernels::EntryPositions& k) {
  const auto locate = [=] LOCKSTEP_DEVICE(int64_t row) {
    const int64_t end = k.offsets[row + 1];
    for (int64_t i = k.offsets[row]; i < end; ++i)
      k.out[i] = row * k.row_stride + k.columns[i] * k.column_stride;
  };
  ParallelFor(queue, k.rows, locate, 1 + k.entries / (k.rows + 1));
}

void Run(Queue queue, const kernels::SplitPositions& k) {
  ParallelFor(
      queue, k.rows + 1,
      [=] LOCKSTEP_DEVICE(int64_t row) {
        k.offsets[row] = CountBelow(k.positions, k.entries, row * k.width);
      },
      /*cost=*/16);
  const auto split = [=] LOCKSTEP_DEVICE(int64_t row) {
    const int64_t end = k.offsets[row + 1];
    for (int64_t i = k.offsets[row]; i < end; ++i) k.columns[i] = k.positions[i] - row * k.width;
  };
  ParallelFor(queue, k.rows, split, 1 + k.entries / (k.rows + 1));
}

void Run(Queue queue, const kernels::LowerBounds& k) {
  ParallelFor(
      queue, k.count,
      [=]
      LOCKSTEP_DEVICE(int64_t i) { k.out[i] = CountBelow(k.sorted, k.size.get(), k.needles[i]); },
      /*cost=*/16);
}

void Run(Queue queue, const kernels::GroupOfMembers& k) {
  ParallelFor(queue, k.groups, [=] LOCKSTEP_DEVICE(int64_t group) {
    for (int64_t i = k.starts[group]; i < k.starts[group + 1]; ++i) k.out[k.members[i]] = group;
  });
}

template <typename T>
void Run(Queue queue, const kernels::Pick<T>& k) {
  ParallelFor(
      queue, k.count,
      [=]
      LOCKSTEP_DEVICE(int64_t i) { k.out[i] = k.positions[i] < 0 ? 0 : k.from[k.positions[i]]; },
      /*cost=*/4);
}

template <typename T>
void Run(Queue queue, const kernels::Overwrite<T>& k) {
  ParallelFor(
      queue, k.count, [=] LOCKSTEP_DEVICE(int64_t i) { k.out[k.positions[i]] = k.values[i]; },
      /*cost=*/4);
}

template <typename T>
void Run(Queue queue, const kernels::FlagNonzeroRows<T>& k) {
  const auto flag = [=] LOCKSTEP_DEVICE(int64_t row) {
    bool found = false;
    for (int64_t column = 0; row < k.rows && column < k.width && !found; ++column)
      found = k.x[row * k.width + column] != 0;
    k.flags[row] = found ? 1 : 0;
  };
  ParallelFor(queue, k.rows + 1, flag, k.width);
}

void Run(Queue queue, const kernels::ListFlagged& k) {
  ParallelFor(queue, k.rows, [=] LOCKSTEP_DEVICE(int64_t row) {
    if (k.scan[row + 1] > k.scan[row]) k.out[k.scan[row]] = row;
  });
}

LOCKSTEP_EXPORT(kernels::EntryPositions);
LOCKSTEP_EXPORT(kernels::SplitPositions);
LOCKSTEP_EXPORT(kernels::LowerBounds);
LOCKSTEP_EXPORT(kernels::GroupOfMembers);
LOCKSTEP_EXPORT_FLOATING(kernels::Pick);
LOCKSTEP_EXPORT_FLOATING(kernels::Overwrite);
LOCKSTEP_EXPORT_FLOATING(kernels::FlagNonzeroRows);
LOCKSTEP_EXPORT(kernels::ListFlagged);

}  // namespace lockstep::LOCKSTEP_TARGET

#endif  // LOCKSTEP_TARGET
#endif  // LOCKSTEP_OPS_PATTERN_STRUCTURE_KERNELS_H_
