#ifndef LOCKSTEP_LAUNCHER_BENCH_MEASUREMENT_H_
#define LOCKSTEP_LAUNCHER_BENCH_MEASUREMENT_H_

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "launcher/bench/options.h"
#include "runtime/job/job.h"
#include "runtime/observe/profile.h"

namespace lockstep {

constexpr int kMostProjectedRanks = 1024;

struct Link {
  // The bandwidth at which one rank can receive.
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
  // The fewest cores that any rank used.
  int cores = 1;
  bool shares_core = false;
  bool shares_gpu = false;
  // The bytes of the dense gradients, that is, of all parameters but embedding tables.
  double bucket_bytes = 0;
  // The measured bandwidth and latency, which are zero on one rank.
  Link link;
  bool some_have_more_cores = false;
  bool shards_optimizer = false;
  // For sharded tables: the bytes of the rows that a rank updates in a step, and the bytes that it
  // would receive on this number of ranks and on each projected one.
  double owned_row_bytes = 0;
  std::map<int, double> sharded_bytes;

  int ranks() const { return static_cast<int>(profile.ranks.size()); }
  std::string ToLine() const;
  // Libraries may have printed other lines.
  static Measurement FromOutput(std::string_view output);
};

// Times the job's steps on these ranks, which all call it, and prints the result on rank 0. It
// writes only a data cache, under options.output.
void PrintMeasurement(Communicator& communicator, Job job, const ScalingOptions& options);

}  // namespace lockstep

#endif  // LOCKSTEP_LAUNCHER_BENCH_MEASUREMENT_H_
