#include "runtime/job/job_template.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/substitute.h"
#include "runtime/job/job.h"
#include "runtime/optim/optimizer.h"

namespace lockstep {
namespace {

constexpr const char* kOutline = R"(# $1
# Train it with `lockstep train FILE -n RANKS`. Paths are relative to this file.

[data]
$2
valid_fraction = 0.1      # held out; or name other files with `valid`
# skip_bad_rows = true    # otherwise a bad row stops the job

[model]
kind = "$0"
$3

[optimizer]
kind = $4# or $5
$6
# warmup_steps = 100

[train]
batch_size = $7# over all ranks, however many there are
$8
# patience = 3            # stops after this many epochs with no new best
# output = "runs/mine"    # by default runs/ and this file's name
# seed = 1
# device = "cpu"          # by default GPUs, if there are any
# checkpoint_seconds = 300)";

constexpr const char* kRateAndMore = R"(learning_rate = $0
# weight_decay = 0.0001
# clip_norm = 1.0         # of all gradients together
# schedule = "cosine"     # or linear; by default the rate stays)";

constexpr const char* kFineTuningDefaults =
    R"(# learning_rate = 0.0001  # by default it suits the model's width, and whether it is pretrained
# weight_decay = 0.01
# clip_norm = 1.0         # of all gradients together
# schedule = "linear"     # or cosine, constant)";

}  // namespace

std::vector<std::string> TemplateKinds() {
  std::vector<std::string> kinds;
  for (const ModelKind& kind : ModelKinds()) kinds.emplace_back(kind.name);
  return kinds;
}

std::string JobTemplate(const std::string& kind) {
  const ModelKind& found = *std::ranges::find(ModelKinds(), kind, &ModelKind::name);
  const std::string_view optimizer = kOptimizerNames[static_cast<size_t>(found.optimizer)];
  std::vector<std::string_view> others;
  std::ranges::remove_copy(kOptimizerNames, std::back_inserter(others), optimizer);
  const ModelKind::Template& parts = found.job_template;
  // The padding puts each comment in the same column.
  return absl::Substitute(
      kOutline, kind, parts.purpose, parts.data, parts.model,
      absl::StrFormat("%-19s", absl::StrCat("\"", optimizer, "\"")), absl::StrJoin(others, ", "),
      parts.learning_rate.has_value() ? absl::Substitute(kRateAndMore, *parts.learning_rate)
                                      : kFineTuningDefaults,
      absl::StrFormat("%-13d", parts.batch_size),
      parts.learning_rate.has_value()
          ? "epochs = 5                # raise it, and the same command trains on"
          : "epochs = 3                # the rate falls to zero over them");
}

}  // namespace lockstep
