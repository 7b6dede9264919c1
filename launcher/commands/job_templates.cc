#include "launcher/commands/job_templates.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "absl/strings/substitute.h"

namespace lockstep {
namespace {

struct KindTemplate {
  const char* kind;
  const char* purpose;
  const char* data;
  const char* model;
  const char* optimizer;
  int batch_size;
};

constexpr const char* kFeatureData =
    R"(train = "train.csv"       # CSV, TSV or LibSVM: a path, a glob or a list; .gz works
# label_column = "label"  # tables only; `lockstep inspect FILE` shows what is guessed
# ignore = ["id"]         # likewise `categorical` and `numeric`)";

constexpr const char* kAdam = R"(kind = "adam"             # or sgd, adagrad, adamw
learning_rate = 0.002)";

constexpr KindTemplate kTemplates[] = {
    {"fm",
     "A factorization machine, for clicks and other rows with two labels or a number to predict.",
     kFeatureData,
     R"(task = "classification"   # or regression
factors = 16              # 0 is logistic or linear regression
hidden = []               # a tower's widths, as [128, 64])",
     R"(kind = "adagrad"          # or sgd, adam, adamw
learning_rate = 0.05)",
     256},
    {"mlp", "A softmax classifier, for rows with any number of labels.", kFeatureData,
     R"(hidden = [128]            # the layers' widths; [] is softmax regression)", kAdam, 64},
    {"lstm_classifier", "A recurrent classifier, for texts of any length.",
     R"(train = "train.csv"       # CSV, TSV or JSON Lines: a path, a glob or a list; .gz works
text_column = "text"
label_column = "label")",
     R"(embedding = 128
hidden = 128              # for each direction
layers = 1
pooling = "max"           # or mean, last
dropout = 0.3
# cell = "gru"
# min_count = 2           # rarer words share one embedding)",
     kAdam, 64},
    {"lstm_lm", "A language model, which `lockstep generate` samples from.",
     R"(train = "train.txt"       # plain text: a path, a glob or a list; .gz works)",
     R"(tokens = "char"           # or word
window = 128              # tokens to a sample
embedding = 64
hidden = 256
layers = 1
# cell = "gru"
# dropout = 0.1)",
     kAdam, 32},
    {"resnet", "A residual network, for images.",
     R"(train = "train-images-idx3-ubyte.gz"  # IDX, with its labels file beside it)",
     R"(depth = 20                # 6n + 2 for small images, or torchvision's 18, 34, 50, 101, 152
width = 16                # the first stage's channels)",
     kAdam, 128}};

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
$4
# weight_decay = 0.0001
# clip_norm = 1.0         # of all gradients together
# schedule = "cosine"     # or linear; by default the rate stays
# warmup_steps = 100

[train]
batch_size = $5# over all ranks, however many there are
epochs = 5                # raise it, and the same command trains on
# output = "runs/mine"    # by default runs/ and this file's name
# seed = 1
# device = "cpu"          # by default GPUs, if there are any
# checkpoint_seconds = 300)";

}  // namespace

std::vector<std::string> TemplateKinds() {
  std::vector<std::string> kinds;
  for (const KindTemplate& each : kTemplates) kinds.emplace_back(each.kind);
  return kinds;
}

std::string JobTemplate(const std::string& kind) {
  const KindTemplate& found = *std::ranges::find(kTemplates, kind, &KindTemplate::kind);
  return absl::Substitute(kOutline, kind, found.purpose, found.data, found.model, found.optimizer,
                          absl::StrFormat("%-13d", found.batch_size));
}

}  // namespace lockstep
