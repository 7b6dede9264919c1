#include "comm/sparse/coo_all_reduce.h"

#include <algorithm>
#include <iterator>

#include "ops/primitives/fixed_order.h"
#include "ops/tensor/row_merge.h"

namespace lockstep {
namespace {

bool ShareIds(const CooRows& a, const CooRows& b) {
  return a.table_rows == b.table_rows && a.ids.shape() == b.ids.shape() &&
         a.ids.bytes() == b.ids.bytes();
}

}  // namespace

std::vector<RowSparseParts> AllReduceCoo(SparseAllReduce& reduce,
                                         const std::vector<CooRows>& matrices) {
  std::vector<Tensor> merged;
  internal::IdGroups groups;
  for (size_t i = 0; i < matrices.size(); ++i) {
    const auto& [table_rows, ids, values] = matrices[i];
    if (ids.rank() != 1 || values.rank() != 2 || values.size(0) != ids.size(0) ||
        !IsFloating(values.dtype()))
      throw BadInput("AllReduceCoo: ", values.Describe(), " is not a floating row for each of ",
                     ids.Describe());
    if (i == 0 || !ShareIds(matrices[i - 1], matrices[i]))
      groups = GroupIds(ids, ids.elements(), table_rows);
    // One thread gains nothing by cutting long groups into chunks.
    const internal::FixedOrderScope strictly_in_order(values.device() == Device::kCpu);
    merged.push_back(SumGroups(groups, values, table_rows));
  }
  std::vector<RowSparseParts> sums;
  std::ranges::transform(reduce(merged), std::back_inserter(sums), PartsOfRowSparse);
  return sums;
}

}  // namespace lockstep
