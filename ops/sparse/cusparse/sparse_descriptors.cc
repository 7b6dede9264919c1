#include "ops/sparse/cusparse/sparse_descriptors.h"

#include <algorithm>

#include "ops/base/error.h"

namespace lockstep::cusparse {

void Check(cusparseStatus_t status) {
  if (status != CUSPARSE_STATUS_SUCCESS)
    throw Failure("cuSPARSE failed: ", cusparseGetErrorString(status));
}

cudaDataType TypeOf(DType dtype) { return dtype == DType::kFloat32 ? CUDA_R_32F : CUDA_R_64F; }

DenseDescriptor DescribeDense(const Matrix& matrix) {
  cusparseDnMatDescr_t descriptor = nullptr;
  Check(cusparseCreateDnMat(&descriptor, matrix.rows, matrix.columns, matrix.columns, matrix.values,
                            TypeOf(matrix.dtype), CUSPARSE_ORDER_ROW));
  return {descriptor, cusparseDestroyDnMat};
}

DType CooIndexType(const Matrix& matrix) {
  return std::max({matrix.rows, matrix.columns, matrix.entries}) <= INT32_MAX ? DType::kInt32
                                                                              : DType::kInt64;
}

SparseDescriptor DescribeCoo(const Matrix& matrix, void* rows, void* columns) {
  cusparseSpMatDescr_t descriptor = nullptr;
  Check(cusparseCreateCoo(
      &descriptor, matrix.rows, matrix.columns, matrix.entries, rows, columns, matrix.values,
      CooIndexType(matrix) == DType::kInt32 ? CUSPARSE_INDEX_32I : CUSPARSE_INDEX_64I,
      CUSPARSE_INDEX_BASE_ZERO, TypeOf(matrix.dtype)));
  return {descriptor, cusparseDestroySpMat};
}

SparseDescriptor DescribeCsr(const Matrix& matrix, int64_t* offsets, int64_t* columns) {
  cusparseSpMatDescr_t descriptor = nullptr;
  Check(cusparseCreateCsr(&descriptor, matrix.rows, matrix.columns, matrix.entries, offsets,
                          columns, matrix.values, CUSPARSE_INDEX_64I, CUSPARSE_INDEX_64I,
                          CUSPARSE_INDEX_BASE_ZERO, TypeOf(matrix.dtype)));
  return {descriptor, cusparseDestroySpMat};
}

}  // namespace lockstep::cusparse
