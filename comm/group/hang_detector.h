#ifndef LOCKSTEP_COMM_GROUP_HANG_DETECTOR_H_
#define LOCKSTEP_COMM_GROUP_HANG_DETECTOR_H_

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "comm/transport/heartbeat.h"

namespace lockstep {

// Decides from heartbeats whether a job hangs, and which rank is at fault. Rank 0 hears every rank,
// and the others hear rank 0, so traffic grows linearly with the ranks. The caller keeps the time.
class HangDetector {
 public:
  // `hosts` has the name of each rank's host.
  HangDetector(int rank, std::vector<std::string> hosts);

  // The ranks with which this rank exchanges heartbeats.
  std::vector<int> Peers() const;
  bool AllPeersHaveFinished() const;

  // Takes a heartbeat from a peer, or this rank's own.
  void Hear(const Heartbeat& heartbeat);
  // Advances the time by `seconds`. If the job now counts as hung, returns a message that says why.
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

// The part of an error message that describes a rank whose GPU hangs.
std::string GpuIsStuck(double timeout);

// Lists ranks for a message: "rank 2 on host b, rank 3 on host b and 6 more". An empty host name is
// left out.
std::string NameRanks(const std::vector<int>& ranks, const std::vector<std::string>& hosts);

}  // namespace lockstep

#endif  // LOCKSTEP_COMM_GROUP_HANG_DETECTOR_H_
