// The operands of sparse products, as cuSPARSE descriptors. Making them needs no GPU, and reads
// none of the memory that they name.

#ifndef LOCKSTEP_OPS_SPARSE_CUSPARSE_SPARSE_DESCRIPTORS_H_
#define LOCKSTEP_OPS_SPARSE_CUSPARSE_SPARSE_DESCRIPTORS_H_

#include <cusparse.h>

#include <cstdint>
#include <memory>

#include "ops/tensor/dtype.h"

namespace lockstep::cusparse {

void Check(cusparseStatus_t status);

// CUDA's name for a floating type.
cudaDataType TypeOf(DType dtype);

using DenseDescriptor = std::unique_ptr<cusparseDnMatDescr, decltype(&cusparseDestroyDnMat)>;
using SparseDescriptor = std::unique_ptr<cusparseSpMatDescr, decltype(&cusparseDestroySpMat)>;

struct Matrix {
  int64_t rows;
  int64_t columns;
  // The number of values.
  int64_t entries;
  DType dtype;
  void* values;
};

// The descriptor of a row-major dense matrix.
DenseDescriptor DescribeDense(const Matrix& matrix);

// int32 wherever that is enough, since some cuSPARSE releases refuse int64 indices in a COO
// product.
DType CooIndexType(const Matrix& matrix);
SparseDescriptor DescribeCoo(const Matrix& matrix, void* rows, void* columns);

// cuSPARSE wants one type for offsets and columns.
SparseDescriptor DescribeCsr(const Matrix& matrix, int64_t* offsets, int64_t* columns);

}  // namespace lockstep::cusparse

#endif  // LOCKSTEP_OPS_SPARSE_CUSPARSE_SPARSE_DESCRIPTORS_H_
