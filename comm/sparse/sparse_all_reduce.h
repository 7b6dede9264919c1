#ifndef LOCKSTEP_COMM_SPARSE_SPARSE_ALL_REDUCE_H_
#define LOCKSTEP_COMM_SPARSE_SPARSE_ALL_REDUCE_H_

#include <cstdint>
#include <vector>

#include "comm/group/communicator.h"
#include "ops/tensor/tensor.h"

namespace lockstep::internal {

// Bytes of rows with their ids: those that a rank stores, those that any does, and all rows.
struct SparseVolume {
  double local = 0;
  double merged = 0;
  double whole = 0;
};

// What the last exchange of one matrix left for the next.
struct SparseHistory {
  int64_t table_rows = 0;
  Device device = Device::kCpu;
  // The rows of all ranks together, and on the device those of their union.
  int64_t total = 0;
  Tensor distinct;
  // The owners' ranges, on the device. Undefined until `owner` has run.
  Tensor ranges;
  int64_t ranges_checksum = 0;
};

}  // namespace lockstep::internal

namespace [[gnu::visibility("default")]] lockstep {

// All give the same pattern and the same bits, and differ only in speed. See docs/sparse.md.
enum class SparseAlgorithm : uint8_t { kAuto, kGather, kOwner, kDense };

constexpr const char* NameOf(SparseAlgorithm algorithm) {
  constexpr const char* kNames[] = {"auto", "gather", "owner", "dense"};
  return kNames[static_cast<int>(algorithm)];
}

struct SparseOptions {
  SparseAlgorithm algorithm = SparseAlgorithm::kAuto;
  // Rounds the values that travel. All ranks still get the same bits, but the algorithms differ.
  bool bfloat16 = false;
};

// Sums CSR or row-sparse matrices over the ranks. A sum has its matrix's storage, and stores the
// union of the ranks' patterns, any of which may be empty. No gradient flows through it.
class SparseAllReduce {
 public:
  explicit SparseAllReduce(Communicator& communicator, SparseOptions options = {})
      : communicator_(communicator), options_(options) {}

  // All ranks pass matrices of the same shapes, types and storages, on one device, or all get an
  // error. Those that share their ids, as the gradients of tables read by one batch do, share one
  // exchange. `auto` expects the ranks' patterns to overlap as they did in the last call.
  std::vector<Tensor> operator()(const std::vector<Tensor>& matrices);

  // The algorithm of each exchange of the last call.
  const std::vector<SparseAlgorithm>& algorithms() const { return algorithms_; }
  // Of the last call, with `merged` as it was expected.
  const internal::SparseVolume& volume() const { return volume_; }

 private:
  Communicator& communicator_;
  SparseOptions options_;
  std::vector<internal::SparseHistory> histories_;
  std::vector<SparseAlgorithm> algorithms_;
  internal::SparseVolume volume_;
};

// The same for one matrix, once.
inline Tensor AllReduceSparse(Communicator& communicator, const Tensor& matrix,
                              SparseOptions options = {}) {
  return SparseAllReduce(communicator, options)({matrix}).front();
}

}  // namespace lockstep

#endif  // LOCKSTEP_COMM_SPARSE_SPARSE_ALL_REDUCE_H_
