#include "runtime/observe/run_log.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "nlohmann/json.hpp"
#include "runtime/io/output_file.h"
#include "runtime/observe/run_report.h"

namespace lockstep {
namespace {

using OrderedJson = nlohmann::ordered_json;

OrderedJson AsJson(const Metrics& metrics) {
  OrderedJson json = {{"samples", metrics.samples}};
  for (const auto& [name, value] : metrics.values) json[name] = value;
  return json;
}

std::string DescribeValidation(const Metrics& metrics) { return "  valid:" + MetricsText(metrics); }

std::map<std::string, double> UnderPrefix(const std::string& prefix,
                                          const std::map<std::string, double>& values) {
  std::map<std::string, double> named;
  for (const auto& [name, value] : values) named[prefix + name] = value;
  return named;
}

void AddTraffic(OrderedJson& json, const Traffic& traffic) {
  json["bytes"] = traffic.bytes;
  if (traffic.exchanges.empty()) return;
  json["sparse_algorithm"] =
      NameOf(std::ranges::max_element(traffic.exchanges, {}, [](const auto& entry) {
               return entry.second;
             })->first);
  for (const auto& [algorithm, count] : traffic.exchanges)
    json["sparse_exchanges"][NameOf(algorithm)] = count;
}

// Drops the records that a run will write again when it resumes at `step`. Those include the record
// of an epoch that ended there, because the checkpoint came before it.
void KeepRecordsUpTo(const std::filesystem::path& path, int64_t step) {
  std::ifstream old(path);
  OutputFile kept(path);
  for (std::string line; std::getline(old, line);) {
    const OrderedJson record = OrderedJson::parse(line, nullptr, /*allow_exceptions=*/false);
    // A kill or a full disk may have cut the last line short.
    if (!record.contains("step") || !record.contains("event")) continue;
    if (record["step"] < step || (record["step"] == step && record["event"] != "epoch"))
      kept.Write(line + "\n");
  }
  kept.Commit();
}

}  // namespace

std::string Metrics::ToJson() const { return AsJson(*this).dump(); }

RunLog::RunLog(const std::filesystem::path& folder, bool show_progress, Range steps)
    : paths_{folder}, show_progress_(show_progress), steps_(steps) {
  if (folder.empty()) return;
  KeepRecordsUpTo(paths_.metrics(), steps.begin);
  metrics_.open(paths_.metrics(), std::ios::app);
  if (!metrics_) throw WriteError(paths_.metrics());
}

void RunLog::Advance(int64_t step, int64_t samples, std::optional<double> loss) {
  if (!show_progress_) return;
  samples_ += samples;
  if (!status_.is_due() && !(status_.has_bar() && step == steps_.begin + 1)) return;
  const double seconds = since_start_.seconds();
  const auto share = [](int64_t part, int64_t all) {
    return static_cast<double>(part) / static_cast<double>(all);
  };
  status_.Show(
      share(step, steps_.end),
      absl::StrFormat("step %d/%d  %s%.0f samples/s  %s", step, steps_.end,
                      loss.has_value() ? absl::StrCat("loss ", MetricText(*loss), "  ") : "",
                      static_cast<double>(samples_) / seconds,
                      TimeLeft(share(step - steps_.begin, steps_.size()), seconds)));
}

void RunLog::RecordStep(const StepRecord& record) {
  OrderedJson json = {{"event", "step"},
                      {"step", record.step},
                      {"loss", record.loss},
                      {"learning_rate", record.learning_rate},
                      {"gradient_norm", record.gradient_norm}};
  AddTraffic(json, record.traffic);
  if (record.gpu.has_value()) {
    const auto& [replayed, activity, memory] = *record.gpu;
    json["gpu"] = {{"replayed", replayed},
                   {"launches", activity.launches},
                   {"host_reads", activity.host_reads},
                   {"allocations", activity.allocations},
                   {"used_bytes", memory.total - memory.free}};
  }
  Append(json.dump(), record.step,
         {{"step/loss", record.loss},
          {"step/learning_rate", record.learning_rate},
          {"step/gradient_norm", record.gradient_norm},
          {"step/bytes", record.traffic.bytes}});
}

void RunLog::RecordEpoch(const EpochRecord& record) {
  const double speed = static_cast<double>(record.samples) / record.seconds;
  OrderedJson json = {{"event", "epoch"},
                      {"epoch", record.epoch},
                      {"step", record.step},
                      {"samples", record.samples},
                      {"seconds", record.seconds},
                      {"samples_per_s", speed},
                      {"train_loss", record.train_loss},
                      {"fingerprint", record.fingerprint}};
  AddTraffic(json, record.traffic);
  std::string line = absl::StrFormat("epoch %d  loss %s  %.0f samples/s", record.epoch,
                                     MetricText(record.train_loss), speed);
  std::map<std::string, double> scalars = {{"epoch/train_loss", record.train_loss},
                                           {"epoch/samples_per_s", speed}};
  if (record.valid.has_value()) {
    json["valid"] = AsJson(*record.valid);
    line += DescribeValidation(*record.valid);
    scalars.merge(UnderPrefix("valid/", record.valid->values));
  }
  Append(json.dump(), record.step, scalars);
  if (show_progress_) Note(line);
}

void RunLog::RecordValidation(int64_t step, const Metrics& metrics) {
  const OrderedJson json = {{"event", "validation"}, {"step", step}, {"valid", AsJson(metrics)}};
  Append(json.dump(), step, UnderPrefix("valid/", metrics.values));
  if (show_progress_) Note(absl::StrCat("step ", step, DescribeValidation(metrics)));
}

void RunLog::RecordValues(int64_t step, const std::map<std::string, double>& values) {
  const OrderedJson json = {{"event", "values"}, {"step", step}, {"values", values}};
  Append(json.dump(), step, UnderPrefix("values/", values));
}

void RunLog::DrawReport() {
  try {
    if (metrics_.is_open()) WriteRunReport(paths_.folder);
  } catch (const std::exception& error) {
    Note(absl::StrCat("warning: no report was drawn: ", error.what()));
  }
}

void RunLog::Append(const std::string& json, int64_t step,
                    const std::map<std::string, double>& scalars) {
  if (!metrics_.is_open()) return;
  metrics_ << json << '\n' << std::flush;
  if (!metrics_) throw WriteError(paths_.metrics());
  if (!events_.has_value()) events_.emplace(paths_.tensorboard(), steps_.begin + 1);
  events_->AddScalars(step, scalars);
}

}  // namespace lockstep
