// How the operators that read an embedding table read a sharded one.

#ifndef LOCKSTEP_OPS_SPARSE_FETCHED_TABLE_H_
#define LOCKSTEP_OPS_SPARSE_FETCHED_TABLE_H_

#include <string_view>

#include "ops/primitives/arguments.h"
#include "ops/tensor/shard.h"
#include "ops/tensor/tensor_state.h"

namespace lockstep {

// What has been fetched of a sharded table for this batch. Throws if nothing has.
const internal::FetchedTable& FetchedPartOf(std::string_view op, const Tensor& table);

// `leaf` of a FetchedTable, through which a gradient flows only if it does through `table`.
Tensor StandingFor(const Tensor& table, const Tensor& leaf);

// The position among the fetched rows of each of `ids`. Those may be any ids of the table's
// features, but the features themselves need no search.
Tensor SlotsOf(std::string_view op, const Tensor& table, const Tensor& ids, Count count);
// CSR x, with the slots in place of its columns.
Tensor WithSlots(std::string_view op, const Tensor& table, const Tensor& x);

// Throws unless x is the very matrix of bags that `table` was pooled for.
void RequirePooledBags(std::string_view op, const Tensor& table, const Tensor& x);

}  // namespace lockstep

#endif  // LOCKSTEP_OPS_SPARSE_FETCHED_TABLE_H_
