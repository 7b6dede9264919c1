#include "comm/group/hang_detector.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"

namespace lockstep {

HangDetector::HangDetector(int rank, std::vector<std::string> hosts)
    : rank_(rank), hosts_(std::move(hosts)) {
  for (const int peer : Peers()) heard_[peer] = {};
}

std::vector<int> HangDetector::Peers() const {
  if (rank_ != 0) return {0};
  std::vector<int> peers;
  for (int peer = 1; peer < std::ssize(hosts_); ++peer) peers.push_back(peer);
  return peers;
}

bool HangDetector::AllPeersHaveFinished() const {
  return std::ranges::all_of(Peers(), [&](int peer) {
    return heard_.at(peer).heartbeat.farewell == Heartbeat::Farewell::kFinished;
  });
}

void HangDetector::Hear(const Heartbeat& heartbeat) {
  Heard& heard = heard_[heartbeat.rank];
  if (heartbeat.is_working || heartbeat.progress != heard.heartbeat.progress) stalled_for_ = 0;
  heard = {heartbeat};
}

std::optional<std::string> HangDetector::Verdict(double seconds, double timeout) {
  for (auto& [rank, heard] : heard_) {
    if (rank != rank_ && heard.heartbeat.farewell == Heartbeat::Farewell::kNone)
      heard.silent_for += seconds;
  }
  const auto silent_for = [&](double least) {
    return RanksWhere([=](const Heard& heard) { return heard.silent_for >= least; });
  };
  const std::vector<int> waiting = RanksWhere([](const Heard& heard) {
    return heard.heartbeat.is_waiting() || heard.heartbeat.waits_for_gpu;
  });
  stalled_for_ = waiting.empty() || rank_ != 0 ? 0 : stalled_for_ + seconds;
  if (stalled_for_ < timeout && silent_for(timeout).empty()) return std::nullopt;

  // Ranks that fell silent together were last heard at different moments.
  if (const std::vector<int> silent = silent_for(timeout / 2); !silent.empty()) {
    return Blame(silent,
                 absl::StrCat("gave no sign of life for ", timeout, " s: frozen, dead or cut off"));
  }
  const std::vector<int> held_up =
      RanksWhere([](const Heard& heard) { return heard.heartbeat.waits_for_gpu; });
  if (!held_up.empty()) return Blame(held_up, GpuIsStuck(timeout));
  const std::vector<int> absent =
      RanksWhere([](const Heard& heard) { return !heard.heartbeat.is_waiting(); });
  if (!absent.empty()) {
    return Blame(absent,
                 absl::StrCat("kept the others waiting for ", timeout,
                              " s: alive, but stuck or slower than timeout_seconds allows"));
  }
  return Blame({}, absl::StrCat("all ranks are alive, but nothing has finished for ", timeout,
                                " s: the network is stuck, or slower than timeout_seconds allows"));
}

std::vector<int> HangDetector::RanksWhere(const std::function<bool(const Heard&)>& holds) const {
  std::vector<int> ranks;
  for (const auto& [rank, heard] : heard_) {
    if (holds(heard)) ranks.push_back(rank);
  }
  return ranks;
}

std::string HangDetector::Blame(const std::vector<int>& ranks, const std::string& fault) const {
  std::string message = absl::StrCat(NameRanks(ranks, hosts_), ranks.empty() ? "" : " ", fault);
  for (const auto& [rank, heard] : heard_) {
    if (heard.heartbeat.is_waiting() && std::ranges::count(ranks, rank) == 0)
      return absl::StrCat(message, ". The job waits in ", heard.heartbeat.waiting_in.data());
  }
  return message;
}

std::string GpuIsStuck(double timeout) {
  return absl::StrCat("waited for ", timeout,
                      " s: its GPU is stuck, or slower than timeout_seconds allows");
}

std::string NameRanks(const std::vector<int>& ranks, const std::vector<std::string>& hosts) {
  constexpr size_t kMostNamed = 4;
  std::string names;
  for (size_t i = 0; i < std::min(ranks.size(), kMostNamed); ++i) {
    const std::string& host = hosts[ranks[i]];
    if (i > 0) names += i + 1 == ranks.size() ? " and " : ", ";
    absl::StrAppend(&names, "rank ", ranks[i], host.empty() ? "" : " on host ", host);
  }
  if (ranks.size() > kMostNamed)
    absl::StrAppend(&names, " and ", ranks.size() - kMostNamed, " more");
  return names;
}

}  // namespace lockstep
