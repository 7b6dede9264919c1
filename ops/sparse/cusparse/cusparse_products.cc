#include "ops/sparse/cusparse_products.h"

#include <cusparse.h>

#include "ops/device/allocator.h"
#include "ops/device/cuda/library_memory.h"
#include "ops/pattern/structure.h"
#include "ops/sparse/cusparse/sparse_descriptors.h"
#include "ops/tensor/in_place.h"
#include "ops/tensor/launch.h"
#include "ops/tensor/tensor_state.h"

namespace lockstep {
namespace {

using cusparse::Check;
using cusparse::TypeOf;

// This thread's cuSPARSE handle, set to the current stream.
cusparseHandle_t Handle() {
  const auto stream = static_cast<cudaStream_t>(CurrentStream(Device::kCuda));
  cusparseHandle_t& handle = cuda::HandleOfThread<cusparseHandle_t>();
  if (handle == nullptr)
    Check(cuda::RetryAfterReleasingPool([&] { return cusparseCreate(&handle); }));
  Check(cusparseSetStream(handle, stream));
  return handle;
}

cusparse::Matrix MatrixOf(const Shape& shape, const Tensor& values) {
  return {shape[0], shape[1], values.elements(), values.dtype(), values.bytes()};
}

cusparse::DenseDescriptor DescribeDense(const Tensor& matrix) {
  return cusparse::DescribeDense(MatrixOf(matrix.shape(), matrix));
}

// `call(routine, last_argument)` passes the arguments that a product's three routines share.
void SizePrepareAndRun(const auto& call, auto size, auto prepare, auto run) {
  size_t bytes = 0;
  Check(call(size, &bytes));
  const auto scratch = Allocate(Device::kCuda, bytes);
  Check(call(prepare, scratch.get()));
  Check(call(run, scratch.get()));
}

}  // namespace

void CusparseProduct(const Tensor& csr, const Tensor& dense, const Tensor& y) {
  const cusparse::Matrix matrix = MatrixOf(csr.shape(), internal::ValuesOf(csr));
  const DType index = cusparse::CooIndexType(matrix);
  const Tensor rows = Converted(PositionsOf(csr, 1, 0), index);
  const Tensor columns = Converted(csr.state().csr->columns, index);
  const auto a = cusparse::DescribeCoo(matrix, rows.bytes(), columns.bytes());
  const auto b = DescribeDense(dense);
  const auto c = DescribeDense(y);
  // Whatever y held must not reach the result as 0 times NaN.
  Fill(y, 0);
  WithFloatingType(y.dtype(), [&]<typename T>() {
    const T one = 1;
    const T zero = 0;
    // COO_ALG2 gives the same bits on every run.
    const auto call = [&](auto routine, auto last) {
      return routine(Handle(), CUSPARSE_OPERATION_NON_TRANSPOSE, CUSPARSE_OPERATION_NON_TRANSPOSE,
                     &one, a.get(), b.get(), &zero, c.get(), TypeOf(y.dtype()),
                     CUSPARSE_SPMM_COO_ALG2, last);
    };
    SizePrepareAndRun(call, cusparseSpMM_bufferSize, cusparseSpMM_preprocess, cusparseSpMM);
  });
}

void CusparseSampledProduct(const Tensor& pattern, const Tensor& a, const Tensor& b,
                            const Tensor& values) {
  const auto left = DescribeDense(a);
  const auto right = DescribeDense(b);
  const Tensor columns = Converted(pattern.state().csr->columns, DType::kInt64);
  const auto c =
      cusparse::DescribeCsr(MatrixOf(pattern.shape(), values),
                            pattern.state().csr->offsets.data<int64_t>(), columns.data<int64_t>());
  Fill(values, 0);
  WithFloatingType(values.dtype(), [&]<typename T>() {
    const T one = 1;
    const T zero = 0;
    const auto call = [&](auto routine, auto last) {
      return routine(Handle(), CUSPARSE_OPERATION_NON_TRANSPOSE, CUSPARSE_OPERATION_TRANSPOSE, &one,
                     left.get(), right.get(), &zero, c.get(), TypeOf(values.dtype()),
                     CUSPARSE_SDDMM_ALG_DEFAULT, last);
    };
    SizePrepareAndRun(call, cusparseSDDMM_bufferSize, cusparseSDDMM_preprocess, cusparseSDDMM);
  });
}

}  // namespace lockstep
