#include <lapacke.h>
#include <omp.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "ops/linalg/matmul.h"
#include "ops/linalg/svd_solver.h"
#include "ops/tensor/launch.h"

namespace lockstep {
namespace {

// LAPACK's many small steps lose more to threads than they gain, until the matrix is this large.
constexpr int64_t kFewestElementsForThreads = 1 << 20;

void OnOneThread(const auto& body) {
  const absl::Cleanup restore = [all = omp_get_max_threads()] { omp_set_num_threads(all); };
  omp_set_num_threads(1);
  body();
}

// Allocates everything first, so that Solve may run in a parallel region.
template <typename T>
class Solver {
 public:
  Solver(const Tensor& wide, bool with_vectors, int threads)
      : wide_(wide),
        k_(wide.size(1)),
        length_(wide.size(2)),
        infos_(wide.size(0)),
        integers_(8 * k_ * threads) {
    const int64_t batch = wide.size(0);
    svd_.s = Tensor::Empty({batch, k_}, wide.options());
    if (with_vectors) {
      svd_.u = Tensor::Empty({batch, k_, k_}, wide.options());
      svd_.vt = Tensor::Empty(wide.shape(), wide.options());
    }
    T wanted = 0;
    Gesdd(0, &wanted, -1, integers_.data());
    // LAPACK reports the size of its work space as a float, which may have rounded it down.
    work_ = Tensor::Empty({threads, static_cast<int64_t>(wanted * 1.001) + 1}, wide.options());
  }

  void Solve(int64_t matrix, int thread) {
    infos_[matrix] = Gesdd(matrix, work_.data<T>() + thread * work_.size(1), work_.size(1),
                           &integers_[8 * k_ * thread]);
  }

  WideSvd Finish() {
    const auto failed = std::ranges::find_if(infos_, [](lapack_int info) { return info != 0; });
    if (failed != infos_.end()) svd_.failed = failed - infos_.begin();
    return svd_;
  }

 private:
  lapack_int Gesdd(int64_t i, T* work, int64_t work_size, lapack_int* integers) const {
    const auto part = [&](const Tensor& all, int64_t size) {
      return all.defined() ? all.data<T>() + i * size : nullptr;
    };
    const auto rows = static_cast<lapack_int>(length_);
    const auto columns = static_cast<lapack_int>(k_);
    return ByType<T>(LAPACKE_sgesdd_work, LAPACKE_dgesdd_work)(
        LAPACK_COL_MAJOR, svd_.u.defined() ? 'S' : 'N', rows, columns, part(wide_, k_ * length_),
        rows, part(svd_.s, k_), part(svd_.vt, k_ * length_), rows, part(svd_.u, k_ * k_), columns,
        work, static_cast<lapack_int>(work_size), integers);
  }

  const Tensor wide_;
  const int64_t k_;
  const int64_t length_;
  std::vector<lapack_int> infos_;
  std::vector<lapack_int> integers_;
  Tensor work_;
  WideSvd svd_;
};

// LAPACK would also start a long matrix with a QR factorisation. Here a second thread forms Q while
// the first decomposes R, and all threads multiply the two.
template <typename T>
WideSvd SolveThroughQr(const Tensor& wide) {
  const auto k = static_cast<lapack_int>(wide.size(1));
  const auto length = static_cast<lapack_int>(wide.size(2));
  T* const a = wide.data<T>();
  std::vector<T> reflectors(k);
  std::vector<T> work(size_t{64} * k);
  OnOneThread([&] {
    ByType<T>(LAPACKE_sgeqrf_work, LAPACKE_dgeqrf_work)(LAPACK_COL_MAJOR, length, k, a, length,
                                                        reflectors.data(), work.data(), 64 * k);
  });
  const Tensor r = Tensor::Zeros({1, k, k}, wide.options());
  for (int64_t column = 0; column < k; ++column)
    std::copy_n(a + column * length, column + 1, r.data<T>() + column * k);

  Solver<T> solver(r, /*with_vectors=*/true, /*threads=*/1);
#pragma omp parallel sections num_threads(2)
  {
#pragma omp section
    solver.Solve(0, 0);
#pragma omp section
    ByType<T>(LAPACKE_sorgqr_work, LAPACKE_dorgqr_work)(LAPACK_COL_MAJOR, length, k, k, a, length,
                                                        reflectors.data(), work.data(), 64 * k);
  }
  WideSvd svd = solver.Finish();
  svd.vt = MatMul(svd.vt, wide);
  return svd;
}

template <typename T>
WideSvd Solve(const Tensor& wide, bool with_vectors) {
  const int64_t batch = wide.size(0);
  const int64_t k = wide.size(1);
  const bool is_large = k * wide.size(2) >= kFewestElementsForThreads;
  const int available = omp_get_max_threads();
  if (batch == 1 && with_vectors && available > 1 && !is_large && k >= 64 &&
      2 * wide.size(2) >= 3 * k)
    return SolveThroughQr<T>(wide);

  const auto threads = static_cast<int>(std::min<int64_t>(batch, available));
  Solver<T> solver(wide, with_vectors, threads);
  if (threads > 1) {
#pragma omp parallel for num_threads(threads)
    for (int64_t i = 0; i < batch; ++i) solver.Solve(i, omp_get_thread_num());
  } else {
    const auto solve_all = [&] {
      for (int64_t i = 0; i < batch; ++i) solver.Solve(i, 0);
    };
    is_large ? solve_all() : OnOneThread(solve_all);
  }
  return solver.Finish();
}

}  // namespace

WideSvd SolveWithLapack(const Tensor& wide, bool with_vectors) {
  return (wide.dtype() == DType::kFloat32 ? Solve<float> : Solve<double>)(wide, with_vectors);
}

}  // namespace lockstep
