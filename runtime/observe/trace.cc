#include "runtime/observe/trace.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "absl/strings/str_format.h"
#include "comm/group/job_control.h"
#include "comm/group/plain_collectives.h"
#include "nlohmann/json.hpp"
#include "runtime/io/output_file.h"

namespace lockstep {
namespace {

constexpr int64_t kColumns = 6;

// Every rank is inside a barrier at some one moment, so the barrier that was shortest on all of
// them bounds the error. Ranks of one host have one clock, and take its first rank's reading.
double FindCommonMoment(Communicator& communicator) {
  struct Passage {
    double middle;
    double seconds;
  };
  double moment = 0;
  double shortest = INFINITY;
  for (int round = 0; round < 20; ++round) {
    const double entry = SecondsNow();
    communicator.Barrier();
    const double seconds = SecondsNow() - entry;
    const auto all = AllGatherStructs<Passage>(communicator, {{entry + seconds / 2, seconds}});
    const double longest = std::ranges::max(all, {}, &Passage::seconds).seconds;
    if (longest < shortest) moment = all[communicator.host()].middle;
    shortest = std::min(shortest, longest);
  }
  return moment;
}

std::string Naming(const char* what, int rank, size_t lane, const std::string& name) {
  return nlohmann::json{
      {"ph", "M"}, {"name", what}, {"pid", rank}, {"tid", lane}, {"args", {{"name", name}}}}
      .dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

// Perfetto takes threads that have one number for one thread, even in different processes.
size_t ThreadOf(int rank, size_t lane) { return rank * kLaneNames.size() + lane + 1; }

std::string EventOf(const double* row) {
  const auto rank = static_cast<int>(row[0]);
  // In whole nanoseconds, so that a span ends exactly where the next begins.
  const double begin = std::round(row[4] * 1e9);
  const double end = std::round(row[5] * 1e9);
  return absl::StrFormat(R"({"ph":"X","name":"%s","pid":%d,"tid":%d,"ts":%.3f,"dur":%.3f%s})",
                         NameOf(static_cast<Task>(row[2])), rank + 1,
                         ThreadOf(rank, static_cast<size_t>(row[1])), begin / 1e3,
                         (end - begin) / 1e3,
                         row[3] > 0 ? absl::StrFormat(R"(,"args":{"step":%.0f})", row[3]) : "");
}

}  // namespace

Trace::Trace(Communicator& communicator)
    : communicator_(communicator), origin_(FindCommonMoment(communicator)) {}

void Trace::Add(const std::vector<Span>& spans, int64_t first_step) {
  int64_t step = first_step - 1;
  for (const Span& span : spans) {
    if (span.task == Task::kIdle) {
      step += span.lane == 0 ? 1 : 0;
      continue;
    }
    const int64_t numbers[] = {communicator_.rank(), span.lane, static_cast<int64_t>(span.task),
                               span.lane == 0 ? step : 0};
    rows_.insert(rows_.end(), std::begin(numbers), std::end(numbers));
    rows_.insert(rows_.end(), {span.begin - origin_, span.end - origin_});
  }
}

void Trace::Write(const std::filesystem::path& path) const {
  const Tensor mine = Tensor::FromVector(rows_, {std::ssize(rows_) / kColumns, kColumns});
  const std::vector<int64_t> counts = AllGatherStructs<int64_t>(communicator_, {mine.size(0)});
  // Rank 0 holds one rank's rows at a time.
  const auto rows_of = [&](int rank) {
    std::vector<Message> sends;
    std::vector<Message> receives;
    if (rank > 0 && communicator_.rank() == rank) sends.push_back({0, mine});
    if (rank > 0 && communicator_.rank() == 0)
      receives.push_back({rank, Tensor::Empty({counts[rank], kColumns}, mine.options())});
    communicator_.AllToAll(Device::kCpu, sends, receives);
    return receives.empty() ? mine : receives[0].tensor;
  };
  if (path.empty()) {
    for (int rank = 0; rank < communicator_.size(); ++rank) rows_of(rank);
    return;
  }
  OutputFile file(path);
  const char* separator = "{\"displayTimeUnit\":\"ms\",\"traceEvents\":[\n";
  const auto add = [&](const std::string& event) {
    file.Write(std::exchange(separator, ",\n") + event);
  };
  for (int rank = 0; rank < communicator_.size(); ++rank) {
    add(Naming("process_name", rank + 1, 0, NameOfRank(communicator_, rank)));
    for (size_t lane = 0; lane < kLaneNames.size(); ++lane)
      add(Naming("thread_name", rank + 1, ThreadOf(rank, lane), kLaneNames[lane]));
    const Tensor rows = rows_of(rank);
    for (int64_t i = 0; i < rows.size(0); ++i) add(EventOf(rows.data<double>() + i * kColumns));
  }
  file.Write("\n]}\n");
  file.Commit();
}

}  // namespace lockstep
