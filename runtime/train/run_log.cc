#include "runtime/train/run_log.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <iostream>

#include "absl/strings/str_format.h"
#include "nlohmann/json.hpp"
#include "runtime/checkpoint/output_file.h"
#include "runtime/train/host.h"

namespace lockstep {
namespace {

using OrderedJson = nlohmann::ordered_json;

OrderedJson AsJson(const Metrics& metrics) {
  OrderedJson json = {{"samples", metrics.samples}};
  for (const auto& [name, value] : metrics.values) json[name] = value;
  return json;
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

// The record of an epoch that ended at `step` goes too, because its checkpoint came first.
void KeepRecordsUpTo(const std::filesystem::path& path, int64_t step) {
  std::ifstream old(path);
  OutputFile kept(path);
  for (std::string line; std::getline(old, line);) {
    const OrderedJson record = OrderedJson::parse(line, nullptr, /*allow_exceptions=*/false);
    // A kill or a full disk may have cut the last line short.
    if (!record.contains("step") || !record.contains("event")) continue;
    if (record["step"] < step || (record["step"] == step && record["event"] == "step"))
      kept.Write(line + "\n");
  }
  kept.Commit();
}

std::string AsClockTime(double seconds) {
  const auto whole = static_cast<int64_t>(seconds);
  return absl::StrFormat("%d:%02d:%02d", whole / 3600, whole / 60 % 60, whole % 60);
}

}  // namespace

void Traffic::Add(const Traffic& other) {
  bytes += other.bytes;
  for (const auto& [algorithm, count] : other.exchanges) exchanges[algorithm] += count;
}

std::string Metrics::ToJson() const { return AsJson(*this).dump(); }

int TerminalColumns() {
  if (const std::optional<int> passed_on = IntegerFromEnvironment("LOCKSTEP_TERMINAL_COLUMNS"))
    return *passed_on;
  winsize size{};
  if (ioctl(STDERR_FILENO, TIOCGWINSZ, &size) != 0) return 0;
  return size.ws_col > 0 ? size.ws_col : 80;
}

RunLog::RunLog(const std::filesystem::path& metrics_path, bool show_progress, Range steps)
    : metrics_path_(metrics_path),
      show_progress_(show_progress),
      steps_(steps),
      terminal_columns_(TerminalColumns()) {
  if (metrics_path.empty()) return;
  KeepRecordsUpTo(metrics_path, steps.begin);
  metrics_.open(metrics_path, std::ios::app);
  if (!metrics_) throw WriteError(metrics_path);
}

void RunLog::Advance(int64_t step, int64_t samples, std::optional<double> loss) {
  if (!show_progress_) return;
  samples_ += samples;
  const Clock::time_point now = Clock::now();
  const auto pause = std::chrono::milliseconds(terminal_columns_ > 0 ? 100 : 10'000);
  const bool bar_is_due = terminal_columns_ > 0 && step == steps_.begin + 1;
  if (now - last_shown_ < pause && !bar_is_due) return;
  last_shown_ = now;

  const double seconds = std::chrono::duration<double>(now - start_).count();
  const double done = static_cast<double>(step) / static_cast<double>(steps_.end);
  const double left =
      seconds * static_cast<double>(steps_.end - step) / static_cast<double>(step - steps_.begin);
  const std::string status =
      absl::StrFormat("step %d/%d  %s%.0f samples/s  %s left", step, steps_.end,
                      loss.has_value() ? absl::StrFormat("loss %.4f  ", *loss) : "",
                      static_cast<double>(samples_) / seconds, AsClockTime(left));
  if (terminal_columns_ <= 0) return Note(status);

  const int width = std::clamp(terminal_columns_ - static_cast<int>(status.size()) - 4, 0, 30);
  std::string bar(static_cast<size_t>(done * width), '#');
  bar.resize(width, '.');
  std::cerr << absl::StrCat(kEraseLine,
                            absl::StrCat("[", bar, "] ", status).substr(0, terminal_columns_ - 1));
  bar_is_shown_ = true;
}

void RunLog::RecordStep(const StepRecord& record) {
  OrderedJson json = {{"event", "step"},
               {"step", record.step},
               {"loss", record.loss},
               {"learning_rate", record.learning_rate},
               {"gradient_norm", record.gradient_norm}};
  AddTraffic(json, record.traffic);
  Append(json.dump());
}

void RunLog::RecordEpoch(const EpochRecord& record) {
  const double speed = static_cast<double>(record.samples) / record.seconds;
  OrderedJson json = {{"event", "epoch"},
               {"epoch", record.epoch},
               {"step", record.step},
               {"samples", record.samples},
               {"seconds", record.seconds},
               {"samples_per_s", speed},
               {"train_loss", record.train_loss}};
  AddTraffic(json, record.traffic);
  std::string line = absl::StrFormat("epoch %d  loss %.4f  %.0f samples/s", record.epoch,
                                     record.train_loss, speed);
  if (record.valid.has_value()) {
    json["valid"] = AsJson(*record.valid);
    line += "  valid:";
    for (const auto& [name, value] : record.valid->values)
      absl::StrAppendFormat(&line, " %s %.4f", name, value);
  }
  Append(json.dump());
  if (show_progress_) Note(line);
}

void RunLog::Note(std::string_view line) {
  EraseBar();
  std::cerr << absl::StrCat(line, "\n");
}

void RunLog::Append(const std::string& json) {
  if (!metrics_.is_open()) return;
  metrics_ << json << '\n' << std::flush;
  if (!metrics_) throw WriteError(metrics_path_);
}

void RunLog::EraseBar() {
  if (std::exchange(bar_is_shown_, false)) std::cerr << kEraseLine;
}

}  // namespace lockstep
