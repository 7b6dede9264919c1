// The sparse all-reduce for lockstep.torch. Tensors come and go as DLPack capsules, and a Python
// object runs the dense collectives.

#include <dlpack/dlpack.h>
#include <omp.h>

#include <memory>
#include <optional>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "comm/group/job_control.h"
#include "comm/sparse/coo_all_reduce.h"
#include "comm/transport/packed_transport.h"
#include "nanobind/stl/tuple.h"
#include "nanobind/stl/vector.h"
#include "ops/device/foreign_stream.h"
#include "ops/tensor/dlpack_on_stream.h"
#include "runtime/python/bindings.h"

namespace lockstep {
namespace {

namespace nb = nanobind;

// The taker of a capsule renames it, and from then on owns the tensor.
constexpr const char* kUnusedCapsule = "dltensor";

nb::object AsCapsule(const Tensor& tensor) {
  return nb::steal(PyCapsule_New(LendDLTensor(tensor), kUnusedCapsule, [](PyObject* capsule) {
    if (PyCapsule_IsValid(capsule, kUnusedCapsule) == 0) return;
    auto* const managed =
        static_cast<DLManagedTensor*>(PyCapsule_GetPointer(capsule, kUnusedCapsule));
    managed->deleter(managed);
  }));
}

// The capsule keeps the tensor, and must outlive the result.
Tensor ViewOfCapsule(const nb::object& capsule) {
  const void* const managed = PyCapsule_GetPointer(capsule.ptr(), kUnusedCapsule);
  if (managed == nullptr) throw nb::python_error();
  const DLTensor& given = static_cast<const DLManagedTensor*>(managed)->dl_tensor;
  if (given.device.device_type == kDLCUDA) SelectGpu(given.device.device_id);
  return BorrowDLTensor(given);
}

class ProcessGroupTransport final : public PackedTransport {
 public:
  ProcessGroupTransport(nb::handle collectives, int rank, int size, Device device,
                        Interconnect link)
      : PackedTransport(rank, size, device), collectives_(collectives), link_(link) {}

  void AllReduce(const Tensor& tensor, Reduction reduction) override {
    const nb::gil_scoped_acquire gil;
    collectives_.attr("all_reduce")(AsCapsule(tensor), static_cast<int>(reduction));
  }

  void Broadcast(const Tensor& tensor, int root) override {
    const nb::gil_scoped_acquire gil;
    collectives_.attr("broadcast")(AsCapsule(tensor), root);
  }

  Interconnect link() const override { return link_; }

 private:
  void AllToAllPacked(const Packed& sent, const Packed& received) override {
    const nb::gil_scoped_acquire gil;
    collectives_.attr("all_to_all")(AsCapsule(sent.words), sent.counts, AsCapsule(received.words),
                                    received.counts);
  }

  const nb::handle collectives_;
  const Interconnect link_;
};

class SparseReducer {
 public:
  // A process group does not tell its links, so these are Gloo's usual one and NCCL's.
  SparseReducer(nb::object collectives, int rank, int size, int algorithm)
      : collectives_(std::move(collectives)),
        communicator_(rank, size,
                      std::make_unique<ProcessGroupTransport>(collectives_, rank, size,
                                                              Device::kCpu, Interconnect::kTcp),
                      std::make_unique<ProcessGroupTransport>(collectives_, rank, size,
                                                              Device::kCuda, Interconnect::kRdma)),
        reduce_(communicator_, {static_cast<SparseAlgorithm>(algorithm)}) {}

  nb::list Sum(const std::vector<std::tuple<int64_t, nb::object, nb::object>>& matrices,
               uintptr_t stream) {
    std::vector<CooRows> mine;
    mine.reserve(matrices.size());
    for (const auto& [rows, ids, values] : matrices)
      mine.push_back({rows, ViewOfCapsule(ids), ViewOfCapsule(values)});
    std::vector<RowSparseParts> sums;
    {
      const nb::gil_scoped_release no_gil;
      // PyTorch's threads hold the other cores, and would be slowed by a second pool that spins.
      const absl::Cleanup restore = [threads = omp_get_max_threads()] {
        omp_set_num_threads(threads);
      };
      omp_set_num_threads(1);
      std::optional<ForeignStreamScope> scope;
      if (mine.at(0).values.device() == Device::kCuda)
        scope.emplace(reinterpret_cast<StreamHandle>(stream));  // NOLINT(performance-no-int-to-ptr)
      // DDP or all_reduce has matched the ranks' calls, which saves a slow round over Gloo.
      WithoutComparing(communicator_, [&] { sums = AllReduceCoo(reduce_, mine); });
    }
    nb::list capsules;
    for (const auto& [ids, values] : sums)
      capsules.append(nb::make_tuple(AsCapsule(ids), AsCapsule(values)));
    return capsules;
  }

 private:
  const nb::object collectives_;
  Communicator communicator_;
  SparseAllReduce reduce_;
};

}  // namespace

void BindSparseReducer(nanobind::module_& module) {
  nb::class_<SparseReducer>(module, "SparseReducer")
      .def(nb::init<nb::object, int, int, int>())
      .def("sum", &SparseReducer::Sum);
}

}  // namespace lockstep
