#include "ops/tensor/dlpack.h"

#include <dlpack/dlpack.h>

#include <utility>

#include "ops/device/fault.h"
#include "ops/device/graph.h"
#include "ops/tensor/dlpack_on_stream.h"
#include "ops/tensor/launch.h"
#include "ops/tensor/open_tape.h"
#include "ops/tensor/tensor_state.h"

namespace lockstep {
namespace {

DLDataType DLPackType(DType dtype) {
  return {static_cast<uint8_t>(IsFloating(dtype) ? kDLFloat : kDLInt),
          static_cast<uint8_t>(8 * SizeOf(dtype)), 1};
}

DType TypeFrom(DLDataType given) {
  for (const DType dtype : {DType::kFloat32, DType::kFloat64, DType::kInt32, DType::kInt64}) {
    const DLDataType type = DLPackType(dtype);
    if (given.code == type.code && given.bits == type.bits && given.lanes == 1) return dtype;
  }
  throw BadInput("FromDLPack: type code ", int{given.code}, " with ", given.lanes, " x ",
                 int{given.bits}, " bits is not float32, float64, int32 or int64");
}

Device DeviceFrom(DLDevice given) {
  if (given.device_type == kDLCPU || given.device_type == kDLCUDAHost) return Device::kCpu;
  if (given.device_type != kDLCUDA)
    throw BadInput("FromDLPack: device type ", given.device_type, " is neither the CPU nor CUDA");
  if (given.device_id != SelectedGpu()) {
    throw BadInput("FromDLPack: the tensor is on GPU ", given.device_id,
                   ", and this process uses GPU ", SelectedGpu(), "; see SelectGpu");
  }
  return Device::kCuda;
}

std::vector<int64_t> RowMajorStrides(const Shape& shape) {
  std::vector<int64_t> strides(shape.rank());
  for (int axis = 0; axis < shape.rank(); ++axis)
    strides[axis] = shape.Product(axis + 1, shape.rank());
  return strides;
}

void RequireContiguous(const DLTensor& given, const Shape& shape) {
  if (given.strides == nullptr || shape.elements() == 0) return;
  const std::vector<int64_t> strides = RowMajorStrides(shape);
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] > 1 && given.strides[axis] != strides[axis]) {
      throw BadInput("FromDLPack: axis ", axis, " of ", shape, " has stride ", given.strides[axis],
                     ", not ", strides[axis], "; make the tensor contiguous first");
    }
  }
}

// Kernels of either library may still be queued on memory that the other is about to reuse.
void FinishUsesOf(Device device) {
  try {
    if (device == Device::kCuda) SynchronizeGpu();
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the next read throws it again.
  }
}

// `release` is called with the device once the last user of the memory has gone.
template <typename Release>
Tensor ViewOf(const DLTensor& given, const Release& release) {
  RequireNotCapturing("FromDLPack");
  if (given.ndim < 0) throw BadInput("FromDLPack: the tensor has ", given.ndim, " axes");
  const Shape shape(std::vector<int64_t>(given.shape, given.shape + given.ndim));
  const TensorOptions options{TypeFrom(given.dtype), DeviceFrom(given.device)};
  RequireContiguous(given, shape);
  std::byte* const data = static_cast<std::byte*>(given.data) + given.byte_offset;
  if (reinterpret_cast<uintptr_t>(data) % SizeOf(options.dtype) != 0)
    throw BadInput("FromDLPack: the data is not aligned for ", NameOf(options.dtype));
  const auto give_back = [release, device = options.device](std::byte* /*data*/) {
    release(device);
  };
  return Tensor(std::make_shared<internal::TensorState>(
      shape, options, std::shared_ptr<std::byte>(data, give_back)));
}

template <typename Managed>
Tensor TakeOver(Managed* managed) {
  if (managed == nullptr) throw BadInput("FromDLPack: the tensor is null");
  return ViewOf(managed->dl_tensor, [managed](Device device) {
    FinishUsesOf(device);
    if (managed->deleter != nullptr) managed->deleter(managed);
  });
}

// Holds a tensor until its taker calls the deleter, which waits for the device if `waits`.
template <typename Managed>
struct Exported {
  Exported(const Tensor& exported, bool waits)
      : tensor(exported.Detach()),
        sizes(tensor.shape().sizes()),
        strides(RowMajorStrides(tensor.shape())),
        waits(waits) {
    managed.manager_ctx = this;
    managed.deleter = [](Managed* self) {
      const std::unique_ptr<Exported> owner(static_cast<Exported*>(self->manager_ctx));
      if (owner->waits) FinishUsesOf(owner->tensor.device());
    };
    managed.dl_tensor = {.data = tensor.elements() > 0 ? tensor.bytes() : nullptr,
                         .device = tensor.device() == Device::kCpu
                                       ? DLDevice{kDLCPU, 0}
                                       : DLDevice{kDLCUDA, SelectedGpu()},
                         .ndim = tensor.rank(),
                         .dtype = DLPackType(tensor.dtype()),
                         .shape = sizes.data(),
                         .strides = strides.data()};
  }

  const Tensor tensor;
  std::vector<int64_t> sizes;
  std::vector<int64_t> strides;
  const bool waits;
  Managed managed{.dl_tensor = {.device = {kDLCPU, 0}}};
};

}  // namespace

Tensor FromDLPack(DLManagedTensorVersioned* managed) {
  if (managed != nullptr && managed->version.major != DLPACK_MAJOR_VERSION) {
    throw BadInput("FromDLPack: version ", managed->version.major, " is not ",
                   DLPACK_MAJOR_VERSION);
  }
  return TakeOver(managed);
}

Tensor FromDLPack(DLManagedTensor* managed) { return TakeOver(managed); }

DLManagedTensorVersioned* ToDLPack(const Tensor& tensor) {
  RequireDense("ToDLPack", tensor);
  internal::RequireNoGradient("ToDLPack", tensor);
  RequireNotCapturing("ToDLPack");
  ReadOrThrowFault(nullptr, nullptr, tensor.device(), 0);
  auto* const exported = new Exported<DLManagedTensorVersioned>(tensor, /*waits=*/true);
  exported->managed.version = {DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION};
  return &exported->managed;
}

Tensor BorrowDLTensor(const DLTensor& given) {
  return ViewOf(given, [](Device /*device*/) {});
}

DLManagedTensor* LendDLTensor(const Tensor& tensor) {
  RequireDense("ToDLPack", tensor);
  return &(new Exported<DLManagedTensor>(tensor, /*waits=*/false))->managed;
}

}  // namespace lockstep
