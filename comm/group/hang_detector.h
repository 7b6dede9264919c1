#ifndef LOCKSTEP_COMM_GROUP_HANG_DETECTOR_H_
#define LOCKSTEP_COMM_GROUP_HANG_DETECTOR_H_

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "comm/transport/heartbeat.h"

namespace lockstep {

// Decides from beats whether a job hangs, and whose fault that is. Rank 0 hears every rank, and the
// others hear rank 0, so the traffic grows no faster than the ranks. It has no clock of its own.
class HangDetector {
 public:
  // `hosts` names each rank's.
  HangDetector(int rank, std::vector<std::string> hosts);

  // Those that this rank exchanges beats with.
  std::vector<int> Peers() const;
  bool AllPeersHaveFinished() const;

  // From a peer, or from this rank.
  void Hear(const Heartbeat& heartbeat);
  // Why the job must end, if it must, after `seconds` more have passed.
  std::optional<std::string> Verdict(double seconds, double timeout);

 private:
  struct Heard {
    Heartbeat heartbeat;
    double silent_for = 0;
  };

  std::vector<int> RanksWhere(const std::function<bool(const Heard&)>& holds) const;
  std::string Blame(const std::vector<int>& ranks, const std::string& fault) const;

  int rank_;
  std::vector<std::string> hosts_;
  std::map<int, Heard> heard_;
  double stalled_for_ = 0;
};

// What a verdict says of a rank whose GPU hangs.
std::string GpuIsStuck(double timeout);

// Such as "rank 2 on host b, rank 3 on host b and 6 more". An empty host is left out.
std::string NameRanks(const std::vector<int>& ranks, const std::vector<std::string>& hosts);

}  // namespace lockstep

#endif  // LOCKSTEP_COMM_GROUP_HANG_DETECTOR_H_
