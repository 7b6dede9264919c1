#ifndef LOCKSTEP_RUNTIME_OBSERVE_METRICS_H_
#define LOCKSTEP_RUNTIME_OBSERVE_METRICS_H_

#include <cstdint>
#include <map>
#include <string>

namespace [[gnu::visibility("default")]] lockstep {

struct Metrics {
  int64_t samples = 0;
  // NaN where one is undefined, as the AUC of a single class is.
  std::map<std::string, double> values;

  // One object, with `samples` and each value.
  std::string ToJson() const;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_OBSERVE_METRICS_H_
