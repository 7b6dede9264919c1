// Times a whole call of a plug-in that has almost nothing to do: two inputs and two new outputs.

#include <cstdio>

#include "runtime/lockstep.h"
#include "tools/bench/timing.h"

int main() {
  constexpr int kCalls = 10'000;
  lockstep::LoadPlugin("examples/plugins/counting_lookup.so");
  const lockstep::CustomOperator lookup("counting_lookup");
  const std::vector inputs = {lockstep::Tensor::Zeros({1, 1}),
                              lockstep::Tensor::FromVector<int64_t>({0})};
  const auto call_many_times = [&] {
    for (int i = 0; i < kCalls; ++i) lookup(inputs);
  };
  std::printf("%.2f microseconds a call\n", lockstep::Time({call_many_times})[0] * 1e3 / kCalls);
}
