#ifndef LOCKSTEP_COMM_SPARSE_SPARSE_ALL_REDUCE_H_
#define LOCKSTEP_COMM_SPARSE_SPARSE_ALL_REDUCE_H_

#include <cstdint>
#include <vector>

#include "comm/group/communicator.h"
#include "ops/tensor/tensor.h"

namespace lockstep::internal {

// The size of a sparse all-reduce, in bytes of rows with their ids: the rows that an average rank
// stores (`local`), their union over the ranks (`merged`), and all rows of the tables (`whole`).
struct SparseVolume {
  double local = 0;
  double merged = 0;
  double whole = 0;
};

// What the last all-reduce of one matrix learned, from which the next plans its exchange.
struct SparseHistory {
  int64_t table_rows = 0;
  Device device = Device::kCpu;
  // The sum of the ranks' numbers of stored rows, and the size of their union as a device scalar.
  int64_t total = 0;
  Tensor distinct;
  // The first id of each owner's range, on the device. Undefined until the `owner` algorithm has
  // run.
  Tensor ranges;
  int64_t ranges_checksum = 0;
};

}  // namespace lockstep::internal

namespace [[gnu::visibility("default")]] lockstep {

// The algorithms of the sparse all-reduce. All give the same pattern and the same bits, and differ
// only in speed. See docs/sparse.md.
enum class SparseAlgorithm : uint8_t { kAuto, kGather, kOwner, kDense };

constexpr const char* NameOf(SparseAlgorithm algorithm) {
  constexpr const char* kNames[] = {"auto", "gather", "owner", "dense"};
  return kNames[static_cast<int>(algorithm)];
}

struct SparseOptions {
  SparseAlgorithm algorithm = SparseAlgorithm::kAuto;
  // Sends values as bfloat16. All ranks still get the same bits, but those then depend on the
  // algorithm.
  bool bfloat16 = false;
};

// Sums CSR or row-sparse matrices over the ranks. A sum has its matrix's storage, and stores the
// union of the ranks' patterns, any of which may be empty. No gradient flows through it.
class SparseAllReduce {
 public:
  explicit SparseAllReduce(Communicator& communicator, SparseOptions options = {})
      : communicator_(communicator), options_(options) {}

  // Returns each matrix's sum over the ranks. Unless all ranks pass matrices of the same shapes,
  // types and storages, on one device, all get an error. Matrices that share their ids, like the
  // gradients of embedding tables read by one batch, share one exchange. kAuto assumes that the
  // ranks' patterns overlap as much as in the last call.
  std::vector<Tensor> operator()(const std::vector<Tensor>& matrices);

  // The algorithm of each exchange of the last call.
  const std::vector<SparseAlgorithm>& algorithms() const { return algorithms_; }
  // The size of the last call's exchanges. `merged` is the estimate made before they ran.
  const internal::SparseVolume& volume() const { return volume_; }

 private:
  Communicator& communicator_;
  SparseOptions options_;
  std::vector<internal::SparseHistory> histories_;
  std::vector<SparseAlgorithm> algorithms_;
  internal::SparseVolume volume_;
};

// Sums one sparse matrix over the ranks. For repeated sums, keep a SparseAllReduce instead.
inline Tensor AllReduceSparse(Communicator& communicator, const Tensor& matrix,
                              SparseOptions options = {}) {
  return SparseAllReduce(communicator, options)({matrix}).front();
}

}  // namespace lockstep

#endif  // LOCKSTEP_COMM_SPARSE_SPARSE_ALL_REDUCE_H_
