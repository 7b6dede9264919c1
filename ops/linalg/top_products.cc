#include "ops/linalg/top_products.h"

#include <algorithm>
#include <cmath>

#include "ops/autograd/tape.h"
#include "ops/base/range.h"
#include "ops/linalg/gemm.h"
#include "ops/linalg/top_products_kernels.h"
#include "ops/primitives/cpu/host_loop.h"
#include "ops/tensor/storage.h"

namespace lockstep {
namespace {

struct SearchBlock {
  int64_t queries;
  int64_t items;
};
// On a CPU a block's products stay in one core's cache. A GPU needs many queries to keep it busy.
constexpr SearchBlock kCpuBlock{256, 512};
constexpr SearchBlock kGpuBlock{4096, 8192};

template <typename T>
void SearchItems(const Tensor& queries, Range mine, const Tensor& items, int64_t block_items,
                 const Tensor& excluded, const TopKResult& result) {
  const Device device = items.device();
  const int64_t width = items.size(1);
  const int64_t k = result.values.size(1);
  const int64_t spans = DivideRoundingUp(block_items, kernels::kItemsInASpan);
  const Tensor products = Tensor::Empty({block_items, mine.size()}, items.options());
  const Tensor maxima = Tensor::Empty({spans, mine.size()}, items.options());
  const kernels::BestItems<T> best{mine.size(), k, result.values.data<T>() + mine.begin * k,
                                   result.indices.data<int64_t>() + mine.begin * k};
  kernels::OfferItems<T> offer{
      .best = best, .products = products.data<T>(), .maxima = maxima.data<T>()};
  if (excluded.defined()) {
    offer.excluded_offsets = internal::CsrOffsets(excluded).data<int64_t>() + mine.begin;
    offer.excluded = IndicesOf(internal::CsrColumns(excluded));
  }
  for (; offer.first_item < items.size(0); offer.first_item += block_items) {
    offer.items = std::min(block_items, items.size(0) - offer.first_item);
    LaunchGemm<T>(device, {.a = items.data<T>() + offer.first_item * width,
                           .b = queries.data<T>() + mine.begin * width,
                           .c = products.data<T>(),
                           .transpose_b = true,
                           .m = offer.items,
                           .n = mine.size(),
                           .k = width,
                           .a_pitch = width,
                           .b_pitch = width,
                           .c_pitch = mine.size()});
    Launch(device, offer);
  }
  Launch(device, kernels::SortBestItems<T>{best});
}

void RequireSearch(const Tensor& queries, const Tensor& items, int64_t k, const Tensor& excluded) {
  RequireFloating("TopProducts", queries);
  RequireFloating("TopProducts", items);
  RequireAlike("TopProducts", queries, items);
  if (queries.rank() != 2 || items.rank() != 2 || queries.size(1) != items.size(1)) {
    throw BadInput("TopProducts: ", queries.shape(), " and ", items.shape(),
                   " are not [queries, width] and [items, width]");
  }
  if (k < 1) throw BadInput("TopProducts: k must be at least 1, not ", k);
  if (excluded.defined() &&
      (excluded.storage() != Storage::kCsr || excluded.device() != items.device() ||
       excluded.shape() != Shape{queries.size(0), items.size(0)})) {
    throw BadInput("TopProducts: the excluded pairs must be CSR ",
                   Shape{queries.size(0), items.size(0)}, " on ", NameOf(items.device()), ", not ",
                   excluded.Describe());
  }
  if (WouldRecord({queries, items}))
    throw BadInput("TopProducts: has no gradient; pass tensors from Detach()");
}

}  // namespace

TopKResult TopProducts(const Tensor& queries, const Tensor& items, int64_t k,
                       const Tensor& excluded) {
  RequireSearch(queries, items, k, excluded);
  const Shape shape{queries.size(0), k};
  const TopKResult result{Tensor::Full(shape, -HUGE_VAL, items.options()),
                          Tensor::Full(shape, -1, {DType::kInt64, items.device()})};
  const bool on_cpu = items.device() == Device::kCpu;
  const SearchBlock block = on_cpu ? kCpuBlock : kGpuBlock;
  const int64_t blocks = DivideRoundingUp(queries.size(0), block.queries);
  const auto search = [&](int64_t first, int64_t last) {
    for (int64_t i = first; i < last; ++i) {
      const Range mine{i * block.queries, std::min((i + 1) * block.queries, queries.size(0))};
      WithFloatingType(items.dtype(), [&]<typename T>() {
        SearchItems<T>(queries, mine, items, std::min(block.items, items.size(0)), excluded,
                       result);
      });
    }
  };
  cpu::ForEachShareOnHost(blocks, on_cpu ? block.queries * items.elements() : 0, search);
  return result;
}

}  // namespace lockstep
