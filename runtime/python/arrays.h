// NumPy arrays as the bindings take and return them.

#ifndef LOCKSTEP_RUNTIME_PYTHON_ARRAYS_H_
#define LOCKSTEP_RUNTIME_PYTHON_ARRAYS_H_

#include <cstdint>
#include <tuple>
#include <utility>
#include <vector>

#include "nanobind/ndarray.h"

namespace lockstep {

template <typename T>
using VectorView =
    nanobind::ndarray<const T, nanobind::ndim<1>, nanobind::c_contig, nanobind::device::cpu>;

// A CSR matrix's offsets, columns and values, and its number of columns.
using CsrView = std::tuple<VectorView<int64_t>, VectorView<int64_t>, VectorView<float>, int64_t>;

// A NumPy vector that takes over the memory of `values`. The caller holds the GIL.
template <typename T>
nanobind::object AsNumpy(std::vector<T>&& values) {
  auto* const kept = new std::vector<T>(std::move(values));
  const nanobind::capsule owner(kept,
                                [](void* it) noexcept { delete static_cast<std::vector<T>*>(it); });
  return nanobind::ndarray<nanobind::numpy, T>(kept->data(), {kept->size()}, owner).cast();
}

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_PYTHON_ARRAYS_H_
