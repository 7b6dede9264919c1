#include "ops/sparse/fetched_table.h"

#include "ops/autograd/tape.h"
#include "ops/sparse/sparse_kernels.h"
#include "ops/tensor/launch.h"

namespace lockstep {
namespace {

bool AreSameElements(const Tensor& a, const Tensor& b) {
  return a.bytes() == b.bytes() && a.elements() == b.elements() && a.dtype() == b.dtype();
}

Error OnlyPooled(std::string_view op, const Tensor& table) {
  const internal::Shard& shard = *internal::ShardIn(table);
  return BadInput(op, ": the table \"", shard.name, "\" is declared as pooled, so its only use is ",
                  "the product with the batch's unchanged feature \"", shard.features.front(),
                  "\"");
}

}  // namespace

const internal::FetchedTable& FetchedPartOf(std::string_view op, const Tensor& table) {
  const internal::Shard& shard = *internal::ShardIn(table);
  if (shard.fetched) return *shard.fetched;
  throw BadInput(op, ": the table \"", shard.name,
                 "\" is sharded, and its rows have not been fetched. Read it in the loss function "
                 "of its Trainer, or pass its Module to Predict or ClassMetrics");
}

Tensor StandingFor(const Tensor& table, const Tensor& leaf) {
  return table.state().slot ? leaf : leaf.Detach();
}

Tensor SlotsOf(std::string_view op, const Tensor& table, const Tensor& ids, Count count) {
  const std::shared_ptr<const internal::FetchedIds> fetched = FetchedPartOf(op, table).ids;
  if (!fetched) throw OnlyPooled(op, table);
  for (const auto& [feature, slots] : fetched->features) {
    if (AreSameElements(feature, ids)) return internal::Alias(slots, ids.shape());
  }
  const Tensor slots = Tensor::Empty(ids.shape(), fetched->keys.options());
  Launch(ids.device(),
         kernels::FindSlots{
             .ids = IndicesOf(ids),
             .count = count,
             .map = internal::ShardIn(table)->layout.map,
             .keys = fetched->keys.data<int64_t>(),
             .key_count = fetched->count.data<int64_t>(),
             .slots = slots.data<int64_t>(),
             .fault = ReportAs("a sharded table was read at an id that none of its features has",
                               ids.device())});
  return slots;
}

Tensor WithSlots(std::string_view op, const Tensor& table, const Tensor& x) {
  const internal::CsrPattern& pattern = *x.state().csr;
  const Count entries(pattern.columns.elements(), pattern.offsets.data<int64_t>() + x.size(0));
  const Tensor slots = SlotsOf(op, table, pattern.columns, entries);
  return internal::MakeCsr({x.size(0), FetchedPartOf(op, table).rows.size(0)}, pattern.offsets,
                           slots, x.state().values);
}

void RequirePooledBags(std::string_view op, const Tensor& table, const Tensor& x) {
  const Tensor& bags = FetchedPartOf(op, table).bags;
  for (const auto part : {internal::CsrOffsets, internal::CsrColumns}) {
    if (!AreSameElements(part(bags), part(x))) throw OnlyPooled(op, table);
  }
  if (!AreSameElements(bags.state().values, x.state().values) || WouldRecord({x}))
    throw OnlyPooled(op, table);
}

}  // namespace lockstep
