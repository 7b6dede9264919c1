#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "ops/attention/attention_call.h"
#include "ops/attention/tile_kernels.h"
#include "ops/linalg/gemm.h"
#include "ops/ragged/spare_rows.h"
#include "ops/tensor/in_place.h"

namespace lockstep::internal {
namespace {

using kernels::TileMove;

// Large tiles make few rounds, and small ones waste little on short sequences. A graph's bound on
// the steps gives the size that the exact number does, so that both give the same bits.
int64_t TileSizeFor(const DeviceLengths& lengths) {
  const auto steps = static_cast<int64_t>(std::bit_ceil<uint64_t>(lengths.bounds.steps));
  return std::clamp<int64_t>(steps / 4, 16, 128);
}

class TiledAttention {
 public:
  explicit TiledAttention(const AttentionCall& call) : call_(call), like_(call.out.matrix) {
    const int64_t sequences = call.problem.sequences;
    const int64_t height = TileSizeFor(call.lengths.queries);
    const int64_t tiles = RowsWithSpares(like_) / height + sequences;
    numbers_ = Tensor::Empty({sequences + 1 + tiles}, {DType::kInt64, like_.device()});
    int64_t* const starts = numbers_.data<int64_t>();
    tiling_ = {call.problem, starts, starts + sequences + 1,
               tiles,        height, TileSizeFor(call.lengths.keys)};
    Launch(like_.device(), kernels::CountTiles{tiling_});
    LaunchPrimitive(like_.device(), kernels::ExclusiveScan{starts, sequences + 1});
    Launch(like_.device(), kernels::AssignTiles{tiling_});
  }

  void Forward() {
    const Tensor queries = Gather(tiling_, TileMove::kGatherQueries, call_.in.queries);
    const Tensor out = Tensor::Zeros(queries.shape(), like_.options());
    normalizers_ = Tensor::Empty({tiling_.query_rows(), 2}, like_.options());
    Fill(normalizers_, -HUGE_VAL);
    ForEachRound([&](const kernels::Tiling& round, const Tensor& keys, const Tensor& values) {
      const Tensor scores = Product({queries}, Transposed(keys));
      const Tensor before =
          std::exchange(normalizers_, Tensor::Empty(normalizers_.shape(), like_.options()));
      LaunchLike(like_, [&]<typename T>() {
        return kernels::SoftmaxRound<T>{
            round, scores.data<T>(), BitsOf<kernels::Normalizer<T>>(before),
            BitsOf<kernels::Normalizer<T>>(normalizers_), out.data<T>()};
      });
      ProductInto(out, {scores}, {values}, /*adds=*/true);
    });
    Move(tiling_, TileMove::kScatterQueries, call_.out, out);
  }

  void Backward(const Columns& d_result, const AttentionOperands& d_in) const {
    const Tensor queries = Gather(tiling_, TileMove::kGatherQueries, call_.in.queries);
    const Tensor d_out = Gather(tiling_, TileMove::kGatherQueries, d_result);
    const Tensor mean_slopes = MeanSlopes(d_out);
    const Tensor d_queries = Tensor::Zeros(queries.shape(), like_.options());
    ForEachRound([&](const kernels::Tiling& round, const Tensor& keys, const Tensor& values) {
      const Tensor weights = Product({queries}, Transposed(keys));
      const Tensor d_scores = Product({d_out}, Transposed(values));
      LaunchLike(like_, [&]<typename T>() {
        return kernels::SoftmaxRoundGradient<T>{round, weights.data<T>(), d_scores.data<T>(),
                                                BitsOf<kernels::Normalizer<T>>(normalizers_),
                                                mean_slopes.data<T>()};
      });
      ProductInto(d_queries, {d_scores}, {keys}, /*adds=*/true);
      Move(round, TileMove::kSumIntoKeys, d_in.keys, Product(Transposed(d_scores), {queries}));
      Move(round, TileMove::kSumIntoKeys, d_in.values, Product(Transposed(weights), {d_out}));
    });
    Move(tiling_, TileMove::kScatterQueries, d_in.queries, d_queries);
  }

 private:
  template <typename Visit>
  void ForEachRound(const Visit& visit) const {
    for (kernels::Tiling t = tiling_; t.round * t.breadth < call_.lengths.keys.bounds.steps;
         ++t.round) {
      visit(t, Gather(t, TileMove::kGatherKeys, call_.in.keys),
            Gather(t, TileMove::kGatherKeys, call_.in.values));
    }
  }

  Tensor MeanSlopes(const Tensor& d_out) const {
    const Tensor out = Gather(tiling_, TileMove::kGatherQueries, call_.out);
    const Tensor slopes = Tensor::Empty({tiling_.query_rows()}, like_.options());
    LaunchLike(like_, [&]<typename T>() {
      return kernels::MeanSlopes<T>{out.data<T>(), d_out.data<T>(), slopes.data<T>(),
                                    slopes.size(0), out.size(-1)};
    });
    return slopes;
  }

  Tensor Gather(const kernels::Tiling& t, TileMove move, const Columns& from) const {
    const Tensor tiled =
        Tensor::Empty({t.tiles * t.problem.heads,
                       move == TileMove::kGatherKeys ? t.breadth : t.height, t.problem.head_width},
                      like_.options());
    Move(t, move, from, tiled);
    return tiled;
  }

  static void Move(const kernels::Tiling& t, TileMove move, const Columns& tokens,
                   const Tensor& tiled) {
    LaunchLike(tiled, [&]<typename T>() {
      return kernels::MoveTiles<T>{t, move, tokens.heads<T>(), tiled.data<T>()};
    });
  }

  AttentionCall call_;
  Tensor like_;
  // The memory of the tiling's arrays.
  Tensor numbers_;
  kernels::Tiling tiling_{};
  Tensor normalizers_;
};

}  // namespace

AttentionBackward AttendInTiles(const AttentionCall& call) {
  TiledAttention attention(call);
  attention.Forward();
  return [attention](const Columns& d_out, const AttentionOperands& d_in) {
    attention.Backward(d_out, d_in);
  };
}

}  // namespace lockstep::internal
