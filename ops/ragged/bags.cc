#include "ops/ragged/bags.h"

#include "ops/autograd/tape.h"
#include "ops/primitives/primitives.h"
#include "ops/ragged/bags_kernels.h"
#include "ops/shape/shape_kernels.h"
#include "ops/shape/shape_ops.h"
#include "ops/tensor/launch_primitive.h"
#include "ops/tensor/storage.h"
#include "ops/tensor/tensor_state.h"

namespace lockstep {

Tensor JoinBags(const std::vector<BagIds>& fields, int64_t samples, const Tensor& table) {
  const Device device = table.device();
  const int64_t bags = samples * std::ssize(fields);
  const Tensor offsets = Tensor::Zeros({bags + 1}, {DType::kInt64, device});
  const auto ids_of = [&](int64_t field) { return internal::Unwrap(fields[field].ids).whole; };
  const auto bags_of = [&](int64_t field) {
    return kernels::FieldBags{.starts = DataOrNull<int64_t>(fields[field].starts),
                              .length = samples > 0 ? ids_of(field).elements() / samples : 0,
                              .samples = samples,
                              .field = field,
                              .fields = std::ssize(fields),
                              .offsets = offsets.data<int64_t>()};
  };
  int64_t capacity = 0;
  for (int64_t field = 0; field < std::ssize(fields); ++field) {
    Launch(device, kernels::MeasureBags{bags_of(field)});
    capacity += ids_of(field).elements();
  }
  LaunchPrimitive(device, kernels::ExclusiveScan{offsets.data<int64_t>(), bags + 1});

  const Tensor columns = Tensor::Empty({capacity}, offsets.options());
  const Tensor values = Tensor::Empty({capacity}, table.options());
  for (int64_t field = 0; field < std::ssize(fields); ++field) {
    const BagIds& one = fields[field];
    const Tensor weights = one.weights.defined() ? internal::Unwrap(one.weights).whole : Tensor();
    LaunchLike(values, [&]<typename T>() {
      return kernels::CopyBags<T>{.bags = bags_of(field),
                                  .ids = IndicesOf(ids_of(field)),
                                  .weights = DataOrNull<T>(weights),
                                  .first_row = one.rows.begin,
                                  .limit = one.rows.size(),
                                  .is_mean = one.is_mean,
                                  .columns = columns.data<int64_t>(),
                                  .values = values.data<T>(),
                                  .fault = ReportAs("EmbeddingBags: id", device)};
    });
  }
  return internal::MakeCsr({bags, table.size(0)}, offsets, columns, values);
}

Tensor SplitIntoBags(const Tensor& x, const Tensor& fields, bool has_means) {
  const internal::CsrPattern& pattern = *x.state().csr;
  const int64_t bags = x.size(0) * fields.size(0);
  const Tensor offsets = Tensor::Empty({bags + 1}, pattern.offsets.options());
  Launch(x.device(),
         kernels::FindBags{pattern.offsets.data<int64_t>(), IndicesOf(pattern.columns), x.size(0),
                           fields.data<int64_t>(), fields.size(0), offsets.data<int64_t>()});
  const Tensor& weights = x.state().values;
  const Tensor values = has_means ? Tensor::Empty(weights.shape(), weights.options()) : weights;
  if (has_means) {
    LaunchLike(x, [&]<typename T>() {
      return kernels::ScaleMeans<T>{offsets.data<int64_t>(), bags,
                                    fields.data<int64_t>(),  fields.size(0),
                                    weights.data<T>(),       values.data<T>()};
    });
  }
  return internal::MakeCsr({bags, x.size(1)}, offsets, pattern.columns, values);
}

Tensor FillFirstField(const Tensor& pooled, const Tensor& first) {
  const int64_t width = first.size(1);
  LaunchCopy(first, [&]<typename T>() {
    return kernels::CopyBlock<T>{BitsOf<T>(first),       width,         BitsOf<T>(pooled),
                                 pooled.size(1) * width, first.size(0), width};
  });
  return Record(pooled.Detach(), {{pooled, [](const Tensor& dy) { return dy; }},
                                  {first, [shape = first.shape()](const Tensor& dy) {
                                     return Reshape(Slice(dy, 1, 0, 1), shape);
                                   }}});
}

}  // namespace lockstep
