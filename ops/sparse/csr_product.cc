#include "ops/sparse/csr_product.h"

#include <string_view>
#include <vector>

#include "ops/autograd/gradient_slot.h"
#include "ops/autograd/tape.h"
#include "ops/device/graph.h"
#include "ops/pattern/structure.h"
#include "ops/sparse/column_groups.h"
#include "ops/sparse/cusparse_products.h"
#include "ops/sparse/fetched_table.h"
#include "ops/sparse/sparse.h"
#include "ops/tensor/row_merge.h"

namespace lockstep {
namespace {

void RequireCsrAndTable(std::string_view op, const Tensor& x, const Tensor& table) {
  RequireFloating(op, table);
  RequireAlike(op, x, table);
  if (x.storage() != Storage::kCsr || table.rank() != 2 || x.size(1) != table.size(0)) {
    throw BadInput(op, ": needs CSR [rows, features] and a table [features, width], not ",
                   x.Describe(), " and ", table.shape());
  }
}

template <typename T>
kernels::CsrByColumn<T> ViewByColumn(const Tensor& x, const Tensor& scratch) {
  const auto& [groups, member_rows] = GroupedByColumn(x);
  // The arrays may have unwritten room past the last group, and only a CPU prefetches from them.
  const int64_t members = x.device() == Device::kCpu
                              ? groups.starts.data<int64_t>()[*groups.rows->count.data<int64_t>()]
                              : 0;
  return {.groups = ViewOfGroups<T>(groups, scratch),
          .columns = groups.rows->ids.data<int64_t>(),
          .entries = groups.members.data<int64_t>(),
          .rows = member_rows.data<int64_t>(),
          .values = x.state().values.data<T>(),
          .members = members};
}

// A row-sparse [features, width] matrix, yet to be filled, that stores the rows that x reads.
Tensor EmptyTableGradient(const Tensor& x, int64_t width) {
  const auto& rows = GroupedByColumn(x).groups.rows;
  return internal::MakeRowSparse({x.size(1), width}, rows,
                                 Tensor::Empty({rows->capacity(), width}, x.options()));
}

bool LeavesToCusparse(const Tensor& csr, int64_t width) {
  RequireNotCapturing("a CSR product with a matrix that is no table");
  return csr.device() == Device::kCuda && width > 0 && internal::ValuesOf(csr).elements() > 0;
}

FactorizationTerms FactorizeSharded(const Tensor& x, const Tensor& linear, const Tensor& factors) {
  constexpr std::string_view kOp = "Factorize";
  const std::shared_ptr<internal::Shard>& of_linear = internal::ShardIn(linear);
  const std::shared_ptr<internal::Shard>& of_factors = internal::ShardIn(factors);
  if (!of_linear || !of_factors || of_linear->features != of_factors->features)
    throw BadInput("Factorize: declare both tables with the same EmbeddingOptions::features");
  if ((of_linear->may_pool || of_factors->may_pool) &&
      !(of_factors->linear.defined() && internal::ShardIn(of_factors->linear) == of_linear))
    throw BadInput(
        "Factorize: pooled factors must name their linear table in EmbeddingOptions::linear");
  const internal::FetchedTable& fetched = FetchedPartOf(kOp, factors);
  if (fetched.scores.defined()) {
    RequirePooledBags(kOp, factors, x);
    return {fetched.scores, fetched.sums};
  }
  const Tensor slots = WithSlots(kOp, factors, x);
  return Factorize(slots, StandingFor(linear, FetchedPartOf(kOp, linear).rows),
                   StandingFor(factors, fetched.rows));
}

}  // namespace

Tensor TransposeTimes(const Tensor& x, const Tensor& dy) {
  const Tensor product = EmptyTableGradient(x, dy.size(1));
  const Tensor scratch = ScratchForSums(GroupedByColumn(x).groups, dy.size(1), x.options());
  LaunchLike(x, [&]<typename T>() {
    return kernels::CsrTransposeTimes<T>{ViewByColumn<T>(x, scratch), dy.data<T>(), dy.size(1),
                                         product.state().values.data<T>()};
  });
  return product;
}

std::vector<Tensor> FactorizeGradients(const Tensor& x, const Tensor& factors, const Tensor& pooled,
                                       const Tensor& d_scores, const Tensor& d_pooled) {
  const int64_t width = factors.size(1);
  const Tensor through_s = Tensor::Empty({x.size(0), width}, x.options());
  const Tensor d_linear = EmptyTableGradient(x, 1);
  const Tensor d_factors = EmptyTableGradient(x, width);
  const Tensor scratch = ScratchForSums(GroupedByColumn(x).groups, width, x.options());
  LaunchLike(x, [&]<typename T>() {
    return kernels::FactorizeGradient<T>{.x = ViewByColumn<T>(x, scratch),
                                         .factors = factors.data<T>(),
                                         .width = width,
                                         .rows = x.size(0),
                                         .pooled = DataOrNull<T>(pooled),
                                         .d_pooled = DataOrNull<T>(d_pooled),
                                         .d_scores = d_scores.data<T>(),
                                         .through_s = through_s.data<T>(),
                                         .d_linear = d_linear.state().values.data<T>(),
                                         .d_factors = d_factors.state().values.data<T>()};
  });
  return {d_linear, d_factors};
}

Tensor SumRowsOfBags(const Tensor& x, const Tensor& rows) {
  const Tensor y = Tensor::Empty({x.size(0), rows.size(1)}, rows.options());
  LaunchLike(y, [&]<typename T>() {
    return kernels::CsrTimes<T>{ViewOfCsr<T>(x), rows.data<T>(), rows.size(1), y.data<T>()};
  });
  return y;
}

Tensor CsrTimesTable(const Tensor& x, const Tensor& table) {
  if (x.state().padded) return CsrTimesTable(x.state().padded->whole, table);
  RequireCsrAndTable("MatMul", x, table);
  if (internal::ShardIn(table)) {
    const internal::FetchedTable& fetched = FetchedPartOf("MatMul", table);
    if (!fetched.sums.defined()) {
      const Tensor slots = WithSlots("MatMul", table, x);
      return CsrTimesTable(slots, StandingFor(table, fetched.rows));
    }
    RequirePooledBags("MatMul", table, x);
    return StandingFor(table, fetched.sums);
  }
  Tensor y;
  // A batch's rows are short and even, and Lockstep's kernel needs no count from the host.
  if (!internal::IsTable(table) && LeavesToCusparse(x, table.size(1))) {
    y = Tensor::Empty({x.size(0), table.size(1)}, table.options());
    CusparseProduct(x, table, y);
  } else {
    y = SumRowsOfBags(x, table);
  }
  return Record(
      y, {{x, [x, table](
                  const Tensor& dy) { return internal::ValuesOf(SampledProduct(x, dy, table)); }},
          {table, [x](const Tensor& dy) { return TransposeTimes(x, dy); }}});
}

Tensor SampledProduct(const Tensor& pattern, const Tensor& a, const Tensor& b) {
  RequireCsrAndTable("SampledProduct", pattern, b);
  RequireFloating("SampledProduct", a);
  RequireAlike("SampledProduct", a, b);
  const int64_t width = b.size(1);
  if (a.shape() != Shape{pattern.size(0), width}) {
    throw BadInput("SampledProduct: ", a.shape(), " times the transpose of ", b.shape(),
                   " does not give the pattern's shape ", pattern.shape());
  }
  const Tensor values = Tensor::Empty(internal::ValuesOf(pattern).shape(), a.options());
  if (LeavesToCusparse(pattern, width)) {
    CusparseSampledProduct(pattern, a, b, values);
  } else {
    const Tensor rows = PositionsOf(pattern, 1, 0);
    LaunchLike(a, [&]<typename T>() {
      return kernels::SampledProduct<T>{
          rows.data<int64_t>(), IndicesOf(pattern.state().csr->columns),
          values.elements(),    a.data<T>(),
          b.data<T>(),          width,
          values.data<T>()};
    });
  }
  return Record(
      internal::WithValues(pattern, values),
      {{a, [=](const Tensor& dy) { return CsrTimesTable(internal::WithValues(pattern, dy), b); }},
       {b,
        [=](const Tensor& dy) { return TransposeTimes(internal::WithValues(pattern, dy), a); }}});
}

FactorizationTerms Factorize(const Tensor& x, const Tensor& linear, const Tensor& factors) {
  if (x.state().padded) return Factorize(x.state().padded->whole, linear, factors);
  RequireCsrAndTable("Factorize", x, linear);
  RequireCsrAndTable("Factorize", x, factors);
  if (WouldRecord({x}))
    throw BadInput("Factorize: gives x no gradient; pass x.Detach(), or compose it from MatMul");
  const int64_t width = factors.size(1);
  if (linear.size(1) != 1 || width == 0) {
    throw BadInput("Factorize: the tables ", linear.shape(), " and ", factors.shape(),
                   " are not [features, 1] and [features, 1 or more]");
  }
  if (internal::ShardIn(linear) || internal::ShardIn(factors))
    return FactorizeSharded(x, linear, factors);
  const Tensor pooled = Tensor::Empty({x.size(0), width}, x.options());
  const Tensor pairs = Tensor::Empty(pooled.shape(), x.options());
  const Tensor scores = Tensor::Empty({x.size(0)}, x.options());
  LaunchLike(x, [&]<typename T>() {
    return kernels::Factorize<T>{ViewOfCsr<T>(x),  linear.data<T>(), factors.data<T>(), width,
                                 pooled.data<T>(), pairs.data<T>(),  scores.data<T>()};
  });
  const auto backward = [=](const std::vector<Tensor>& gradients) -> std::vector<Tensor> {
    const Tensor& d_scores = gradients[0];
    const Tensor& d_pooled = gradients[1];
    if (!d_scores.defined()) return {Tensor(), TransposeTimes(x, d_pooled)};
    return FactorizeGradients(x, factors, pooled, d_scores, d_pooled);
  };
  Record({scores, pooled}, {linear, factors}, backward);
  return {scores, pooled};
}

}  // namespace lockstep
