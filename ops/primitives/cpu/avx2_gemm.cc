// A product in Goto's manner. A block of b is packed to stay in the second-level cache, and each
// strip of a's rows stays in the first while it meets the whole block.

#include "ops/primitives/cpu/avx2_gemm.h"

#include <immintrin.h>

#include <algorithm>
#include <array>
#include <memory>

#include "ops/primitives/arguments.h"

#define LOCKSTEP_AVX2 [[gnu::target("avx2,fma")]]

namespace lockstep::cpu {
namespace {

constexpr int64_t kStripRows = kAvx2TileRows;
constexpr int64_t kPanelColumns = kAvx2TileColumns;
constexpr int64_t kBlockDepth = 256;
constexpr int64_t kBlockColumns = 256;
constexpr int64_t kBlockRows = 16 * kStripRows;

struct alignas(64) PackedBlocks {
  // Panels of [depth, kPanelColumns].
  std::array<float, kBlockDepth * kBlockColumns> b;
  // Strips of [depth, kStripRows]. Packing may write a vector past the last.
  std::array<float, (kBlockDepth + 2) * kBlockRows> a;
};

// A matrix whose element (i, j) is data[i * down + j * across]. One of the two is 1.
struct StridedMatrix {
  const float* At(int64_t i, int64_t j) const { return data + i * down + j * across; }

  const float* data;
  int64_t down;
  int64_t across;
};

// Writes the transpose of 8 rows of 4 columns, as 4 rows of a panel.
LOCKSTEP_AVX2 inline void TransposeIntoPanel(const float* from, int64_t pitch, float* to) {
  __m256 rows[4];
#pragma GCC unroll 4
  for (int i = 0; i < 4; ++i)
    rows[i] = _mm256_loadu2_m128(from + (i + 4) * pitch, from + i * pitch);
  const __m256 low_even = _mm256_unpacklo_ps(rows[0], rows[2]);
  const __m256 low_odd = _mm256_unpacklo_ps(rows[1], rows[3]);
  const __m256 high_even = _mm256_unpackhi_ps(rows[0], rows[2]);
  const __m256 high_odd = _mm256_unpackhi_ps(rows[1], rows[3]);
  _mm256_store_ps(to, _mm256_unpacklo_ps(low_even, low_odd));
  _mm256_store_ps(to + kPanelColumns, _mm256_unpackhi_ps(low_even, low_odd));
  _mm256_store_ps(to + 2 * kPanelColumns, _mm256_unpacklo_ps(high_even, high_odd));
  _mm256_store_ps(to + 3 * kPanelColumns, _mm256_unpackhi_ps(high_even, high_odd));
}

LOCKSTEP_AVX2 void PackPanels(StridedMatrix b, int64_t depth, int64_t columns, float* panels) {
  const int64_t whole = columns / kPanelColumns * kPanelColumns;
  const int64_t vector_depth = b.across == 1 ? depth : depth / 4 * 4;
  if (b.across == 1) {
    for (int64_t p = 0; p < depth; ++p) {
      for (int64_t j = 0; j < whole; j += kPanelColumns) {
        __builtin_prefetch(b.At(p + 4, j));
        float* const to = panels + j * depth + p * kPanelColumns;
        _mm256_store_ps(to, _mm256_loadu_ps(b.At(p, j)));
        _mm256_store_ps(to + 8, _mm256_loadu_ps(b.At(p, j + 8)));
      }
    }
  } else {
    for (int64_t j = 0; j < whole; j += 8) {
      float* const half_panel = panels + (j - j % kPanelColumns) * depth + j % kPanelColumns;
      for (int64_t p = 0; p < vector_depth; p += 4) {
        for (int i = 0; i < 2; ++i) __builtin_prefetch(b.At(p, j + 8 + p % 16 / 2 + i));
        TransposeIntoPanel(b.At(p, j), b.across, half_panel + p * kPanelColumns);
      }
    }
  }
  for (int64_t j = 0; j < columns; j += kPanelColumns) {
    for (int64_t p = j < whole ? vector_depth : 0; p < depth; ++p) {
      for (int64_t i = 0; i < kPanelColumns; ++i)
        panels[j * depth + p * kPanelColumns + i] = j + i < columns ? *b.At(p, j + i) : 0;
    }
  }
}

// The distance between packed strips.
int64_t StripSize(int64_t depth) { return (depth + 2) * kStripRows; }

// Packs rows of a transposed a, whose columns are contiguous.
LOCKSTEP_AVX2 void PackStrips(StridedMatrix a, int64_t rows, int64_t depth, float* strips) {
  for (int64_t p = 0; p < depth; ++p) {
    for (int64_t i = 0; i < rows; i += 16) __builtin_prefetch(a.At(i, p + 8));
    float* to = strips + p * kStripRows;
    int64_t i = 0;
    // The two floats too many are overwritten with the next column.
    for (; i + 8 <= rows; i += kStripRows, to += StripSize(depth))
      _mm256_storeu_ps(to, _mm256_loadu_ps(a.At(i, p)));
    for (; i < rows; i += kStripRows, to += StripSize(depth))
      std::copy_n(a.At(i, p), std::min(kStripRows, rows - i), to);
  }
}

// One strip of c, and the strip of a and the panels that it is the product of.
struct StripProduct {
  StridedMatrix a;
  const float* panels;
  int64_t depth;
  int64_t columns;
  float* c;
  int64_t c_pitch;
  bool adds;
};

template <int kRows>
LOCKSTEP_AVX2 inline void MultiplyPanel(const StripProduct& strip, int64_t column) {
  float* const c = strip.c + column;
  __m256 sums[kRows][2];
#pragma GCC unroll 6
  for (int i = 0; i < kRows; ++i) {
    sums[i][0] = sums[i][1] = _mm256_setzero_ps();
    __builtin_prefetch(c + i * strip.c_pitch + kPanelColumns - 1);
  }
  const auto [start, down, across] = strip.a;
  const float* a = start;
  const float* b = strip.panels + column * strip.depth;
  const float* const end = b + strip.depth * kPanelColumns;
#pragma GCC unroll 2
  for (; b != end; a += across, b += kPanelColumns) {
    const __m256 left = _mm256_load_ps(b);
    const __m256 right = _mm256_load_ps(b + 8);
#pragma GCC unroll 6
    for (int i = 0; i < kRows; ++i) {
      const __m256 factor = _mm256_broadcast_ss(a + i * down);
      sums[i][0] = _mm256_fmadd_ps(factor, left, sums[i][0]);
      sums[i][1] = _mm256_fmadd_ps(factor, right, sums[i][1]);
    }
  }
  const int wanted = static_cast<int>(std::min(strip.columns - column, kPanelColumns));
#pragma GCC unroll 12
  for (int i = 0; i < 2 * kRows; ++i) {
    float* const to = c + i / 2 * strip.c_pitch + i % 2 * int64_t{8};
    const __m256 sum = sums[i / 2][i % 2];
    if (wanted == kPanelColumns) {
      _mm256_storeu_ps(to, strip.adds ? sum + _mm256_loadu_ps(to) : sum);
    } else {
      const __m256i mask = _mm256_cmpgt_epi32(_mm256_set1_epi32(wanted - i % 2 * 8),
                                              _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
      _mm256_maskstore_ps(to, mask, strip.adds ? sum + _mm256_maskload_ps(to, mask) : sum);
    }
  }
}

template <int kRows>
LOCKSTEP_AVX2 void MultiplyStrip(StripProduct strip) {
  // The lines of the next strip of a are asked for a few at a time.
  int64_t ahead = strip.a.across == 1 ? 0 : strip.depth;
  const int64_t for_each_panel = DivideRoundingUp(strip.depth * kPanelColumns, strip.columns);
  for (int64_t column = 0, due = 0; column < strip.columns; column += kPanelColumns) {
    for (due = std::min(due + for_each_panel, strip.depth); ahead < due; ahead += 16) {
      for (int i = 0; i < kRows; ++i) __builtin_prefetch(strip.a.At(kRows + i, ahead), 0, 2);
    }
    MultiplyPanel<kRows>(strip, column);
  }
}

// The size of each part, if `total` is cut evenly into as few as will fit in `most` each.
int64_t EvenPart(int64_t total, int64_t most, int64_t multiple) {
  return DivideRoundingUp(total, DivideRoundingUp(total, most) * multiple) * multiple;
}

}  // namespace

void MultiplyWithAvx2(const kernels::Gemm<float>& k, Range rows, Range columns) {
  constexpr void (*kStripOfHeight[])(StripProduct) = {
      nullptr,          MultiplyStrip<1>, MultiplyStrip<2>, MultiplyStrip<3>,
      MultiplyStrip<4>, MultiplyStrip<5>, MultiplyStrip<6>};
  thread_local const auto packed = std::make_unique<PackedBlocks>();
  const StridedMatrix a{k.a, k.transpose_a ? 1 : k.a_pitch, k.transpose_a ? k.a_pitch : 1};
  const StridedMatrix b{k.b, k.transpose_b ? 1 : k.b_pitch, k.transpose_b ? k.b_pitch : 1};
  const int64_t block_columns = EvenPart(columns.size(), kBlockColumns, kPanelColumns);
  const int64_t block_depth = EvenPart(k.k, kBlockDepth, 16);
  for (int64_t j = columns.begin; j < columns.end; j += block_columns) {
    const int64_t width = std::min(block_columns, columns.end - j);
    for (int64_t p = 0; p < k.k; p += block_depth) {
      const int64_t depth = std::min(block_depth, k.k - p);
      PackPanels({b.At(p, j), b.down, b.across}, depth, width, packed->b.data());
      for (int64_t i = rows.begin; i < rows.end; i += kStripRows) {
        StridedMatrix strip{a.At(i, p), a.down, a.across};
        if (k.transpose_a) {
          const int64_t in_block = (i - rows.begin) % kBlockRows;
          if (in_block == 0)
            PackStrips(strip, std::min(kBlockRows, rows.end - i), depth, packed->a.data());
          strip = {packed->a.data() + in_block / kStripRows * StripSize(depth), 1, kStripRows};
        }
        kStripOfHeight[std::min(kStripRows, rows.end - i)]({strip, packed->b.data(), depth, width,
                                                            k.c + i * k.c_pitch + j, k.c_pitch,
                                                            p > 0 || k.beta != 0});
      }
    }
  }
}

}  // namespace lockstep::cpu

#undef LOCKSTEP_AVX2
