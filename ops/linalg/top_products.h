#ifndef LOCKSTEP_OPS_LINALG_TOP_PRODUCTS_H_
#define LOCKSTEP_OPS_LINALG_TOP_PRODUCTS_H_

#include <cstdint>

#include "ops/indexing/indexing.h"
#include "ops/tensor/tensor.h"

namespace [[gnu::visibility("default")]] lockstep {

// For each row of queries [queries, width], the k rows of items [items, width] that have the
// largest inner product with it, best first. Of equal products the earlier item comes first. The
// search is exact, and works in blocks, so its memory does not grow with queries x items.
//
// Where CSR `excluded` [queries, items] stores an entry, that item is left out for that query, as
// is one whose product is NaN. Places that no item is left for have the index -1 and the value
// -infinity. It has no gradient.
TopKResult TopProducts(const Tensor& queries, const Tensor& items, int64_t k,
                       const Tensor& excluded = {});

}  // namespace lockstep

#endif  // LOCKSTEP_OPS_LINALG_TOP_PRODUCTS_H_
