#include "ops/sparse/cusparse/cusparse_products.h"

#include <cusparse.h>

#include <memory>

#include "ops/engine/allocator.h"
#include "ops/engine/in_place.h"
#include "ops/engine/launch.h"
#include "ops/engine/tensor_state.h"
#include "ops/sparse/structure.h"

namespace lockstep {
namespace {

void Check(cusparseStatus_t status) {
  if (status != CUSPARSE_STATUS_SUCCESS)
    throw Failure("cuSPARSE failed: ", cusparseGetErrorString(status));
}

// A handle must not be shared between threads that set its stream.
cusparseHandle_t Handle() {
  thread_local cusparseHandle_t handle = nullptr;
  if (handle == nullptr) Check(cusparseCreate(&handle));
  Check(cusparseSetStream(handle, static_cast<cudaStream_t>(CurrentStream(Device::kCuda))));
  return handle;
}

cudaDataType TypeOf(const Tensor& tensor) {
  return tensor.dtype() == DType::kFloat32 ? CUDA_R_32F : CUDA_R_64F;
}

auto DescribeDense(const Tensor& matrix) {
  cusparseDnMatDescr_t descriptor = nullptr;
  Check(cusparseCreateDnMat(&descriptor, matrix.size(0), matrix.size(1), matrix.size(1),
                            matrix.bytes(), TypeOf(matrix), CUSPARSE_ORDER_ROW));
  return std::unique_ptr<cusparseDnMatDescr, decltype(&cusparseDestroyDnMat)>(descriptor,
                                                                              cusparseDestroyDnMat);
}

using SparseDescriptor = std::unique_ptr<cusparseSpMatDescr, decltype(&cusparseDestroySpMat)>;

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
  // Some releases refuse 64-bit indices for this algorithm.
  const bool is_narrow =
      std::max({csr.size(0), csr.size(1), internal::ValuesOf(csr).elements()}) <= INT32_MAX;
  const DType index = is_narrow ? DType::kInt32 : DType::kInt64;
  const Tensor rows = Converted(PositionsOf(csr, 1, 0), index);
  const Tensor columns = Converted(csr.state().csr->columns, index);
  cusparseSpMatDescr_t descriptor = nullptr;
  Check(cusparseCreateCoo(&descriptor, csr.size(0), csr.size(1), rows.elements(), rows.bytes(),
                          columns.bytes(), internal::ValuesOf(csr).bytes(),
                          is_narrow ? CUSPARSE_INDEX_32I : CUSPARSE_INDEX_64I,
                          CUSPARSE_INDEX_BASE_ZERO, TypeOf(csr)));
  const SparseDescriptor a(descriptor, cusparseDestroySpMat);
  const auto b = DescribeDense(dense);
  const auto c = DescribeDense(y);
  // Whatever y held must not reach the result as 0 times NaN.
  Fill(y, 0);
  WithFloatingType(y.dtype(), [&]<typename T>() {
    const T one = 1;
    const T zero = 0;
    // COO_ALG2 repeats its bits.
    const auto call = [&](auto routine, auto last) {
      return routine(Handle(), CUSPARSE_OPERATION_NON_TRANSPOSE, CUSPARSE_OPERATION_NON_TRANSPOSE,
                     &one, a.get(), b.get(), &zero, c.get(), TypeOf(y), CUSPARSE_SPMM_COO_ALG2,
                     last);
    };
    SizePrepareAndRun(call, cusparseSpMM_bufferSize, cusparseSpMM_preprocess, cusparseSpMM);
  });
}

void CusparseSampledProduct(const Tensor& pattern, const Tensor& a, const Tensor& b,
                            const Tensor& values) {
  const auto left = DescribeDense(a);
  const auto right = DescribeDense(b);
  // cuSPARSE wants one type for all indices.
  const Tensor columns = Converted(pattern.state().csr->columns, DType::kInt64);
  cusparseSpMatDescr_t descriptor = nullptr;
  Check(cusparseCreateCsr(&descriptor, pattern.size(0), pattern.size(1), values.elements(),
                          pattern.state().csr->offsets.bytes(), columns.bytes(), values.bytes(),
                          CUSPARSE_INDEX_64I, CUSPARSE_INDEX_64I, CUSPARSE_INDEX_BASE_ZERO,
                          TypeOf(values)));
  const SparseDescriptor c(descriptor, cusparseDestroySpMat);
  Fill(values, 0);
  WithFloatingType(values.dtype(), [&]<typename T>() {
    const T one = 1;
    const T zero = 0;
    const auto call = [&](auto routine, auto last) {
      return routine(Handle(), CUSPARSE_OPERATION_NON_TRANSPOSE, CUSPARSE_OPERATION_TRANSPOSE, &one,
                     left.get(), right.get(), &zero, c.get(), TypeOf(values),
                     CUSPARSE_SDDMM_ALG_DEFAULT, last);
    };
    SizePrepareAndRun(call, cusparseSDDMM_bufferSize, cusparseSDDMM_preprocess, cusparseSDDMM);
  });
}

}  // namespace lockstep
