#ifndef LOCKSTEP_LAUNCHER_BENCH_MEASUREMENT_H_
#define LOCKSTEP_LAUNCHER_BENCH_MEASUREMENT_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "launcher/bench/options.h"
#include "runtime/job/job.h"
#include "runtime/observe/profile.h"

namespace lockstep {

struct Link {
  // What one rank can receive.
  double bytes_per_s = 0;
  // Seconds for one message.
  double latency = 0;
};

// How many messages follow each other in a collective: down a tree for its notes, and again for its
// data.
double MessagesInARow(int ranks);

// What one launch of a job finds. It travels from rank 0 to the launcher as a line of JSON.
struct Measurement {
  Profile profile;
  // The fewest that a rank used.
  int cores = 1;
  bool shares_core = false;
  bool shares_gpu = false;
  // Of the parameters that are not tables.
  double bucket_bytes = 0;
  // Zero on one rank.
  Link link;
  bool some_have_more_cores = false;

  int ranks() const { return static_cast<int>(profile.ranks.size()); }
  std::string ToLine() const;
  // Libraries may have printed other lines.
  static Measurement FromOutput(std::string_view output);
};

// All ranks call it, and the first prints the result. Only a cache is written, under
// options.output.
void PrintMeasurement(Communicator& communicator, Job job, const ScalingOptions& options);

}  // namespace lockstep

#endif  // LOCKSTEP_LAUNCHER_BENCH_MEASUREMENT_H_
