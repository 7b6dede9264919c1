// Prints the milliseconds of an SVD and its backward, for each shape that torch_svd.py has.

#include <cstdio>

#include "runtime/lockstep.h"
#include "tools/bench/timing.h"

int main() {
  for (const lockstep::Shape& shape : {lockstep::Shape{512, 256}, {4096, 8, 8}}) {
    const lockstep::Tensor a = RandomNormal(lockstep::RandomKey(), shape, 0, 1).RequireGradient();
    const auto forward_and_backward = [&] {
      a.ClearGradient();
      lockstep::Tape tape;
      const auto [u, s, vt] = Svd(a);
      tape.Backward(Sum(u) + Sum(s) + Sum(vt));
    };
    std::printf("%f\n", lockstep::Time({forward_and_backward})[0]);
  }
}
