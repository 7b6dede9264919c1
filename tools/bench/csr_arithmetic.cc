// Times elementwise arithmetic on CSR matrices, on the CPU. See docs/performance.md.

#include <cstdio>
#include <vector>

#include "runtime/lockstep.h"
#include "tools/bench/timing.h"

namespace lockstep {
namespace {

Tensor DrawCsr(int seed, const Shape& shape, int64_t entries) {
  const auto indices = [&](int axis) {
    return Cast(RandomUniform(RandomKey(seed).Fork(axis), {entries}, 0,
                              static_cast<double>(shape[axis]), {DType::kFloat64}),
                DType::kInt64);
  };
  return CsrFromTriplets(shape, indices(0), indices(1),
                         RandomNormal(RandomKey(seed), {entries}, 0, 1));
}

void Run() {
  std::printf("| Dense + CSR at 1%% | Copy, ms | Add, ms | Ratio |\n|---|---|---|---|\n");
  for (const int64_t side : {1024, 4096, 8192}) {
    const Tensor dense = RandomNormal(RandomKey(1), {side, side}, 0, 1);
    const Tensor csr = DrawCsr(2, dense.shape(), dense.elements() / 100);
    const std::vector<double> ms =
        Time({[&] { return dense.Clone(); }, [&] { return dense + csr; }});
    std::printf("| %ld x %ld | %.2f | %.2f | %.2f |\n", side, side, ms[0], ms[1], ms[1] / ms[0]);
  }
  std::printf("\n| CSR + CSR | Stored in each | ms | ns a stored value |\n|---|---|---|---|\n");
  for (const int64_t columns : {int64_t{4096}, int64_t{1} << 24}) {
    for (const int64_t entries : {100'000, 1'000'000}) {
      const Tensor a = DrawCsr(1, {4096, columns}, entries);
      const Tensor b = DrawCsr(2, a.shape(), entries);
      const double ms = Time({[&] { return a + b; }})[0];
      std::printf("| 4096 x %ld | %ld | %.2f | %.1f |\n", columns, entries, ms,
                  ms * 1e6 / static_cast<double>(2 * entries));
    }
  }
}

}  // namespace
}  // namespace lockstep

int main() { lockstep::Run(); }
