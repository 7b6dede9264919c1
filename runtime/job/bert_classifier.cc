// The built-in model `bert_classifier`.

#include "runtime/models/bert_classifier.h"

#include <algorithm>

#include "runtime/io/glob.h"
#include "runtime/job/built_in_model.h"
#include "runtime/job/labelled_text_featurizer.h"
#include "runtime/job/transformer_keys.h"

namespace lockstep {
namespace {

// The defaults are those of Transformers' BertConfig.
TransformerOptions ReadBertConfig(const Pretrained& config) {
  config.Require("position_embedding_type", "absolute");
  config.Require("is_decoder", false);
  return {.vocabulary = config.Size("vocab_size").value_or(30522),
          .positions = config.Size("max_position_embeddings").value_or(512),
          .layers = config.Size("num_hidden_layers").value_or(12),
          .width = config.Size("hidden_size").value_or(768),
          .heads = config.Size("num_attention_heads").value_or(12),
          .feed_forward = config.Size("intermediate_size").value_or(3072),
          .epsilon = config.Fraction("layer_norm_eps"),
          .has_exact_gelu = config.NamesExactGelu("hidden_act"),
          .dropout = config.Fraction("hidden_dropout_prob").value_or(0.1),
          .attention_dropout = config.Fraction("attention_probs_dropout_prob").value_or(0.1),
          .classifier_dropout = config.Fraction("classifier_dropout"),
          .token_types = config.Size("type_vocab_size").value_or(2)};
}

nlohmann::json BertConfigChanges(const TransformerOptions& options, const Names& labels) {
  nlohmann::json changes = {
      {"architectures", {"BertForSequenceClassification"}},
      {"hidden_dropout_prob", options.dropout},
      {"attention_probs_dropout_prob", options.attention_dropout.value_or(options.dropout)},
      {"classifier_dropout", options.classifier_dropout.value_or(options.dropout)}};
  for (size_t id = 0; id < labels.size(); ++id) {
    changes["id2label"][absl::StrCat(id)] = labels[id];
    changes["label2id"][labels[id]] = id;
  }
  return changes;
}

// The pretrained model's tokenizer and labels, and model.max_tokens.
TextLimits ReadBertLimits(Settings& settings, const Pretrained* pretrained,
                          const TransformerOptions& given) {
  TextLimits limits;
  int64_t special_tokens = 0;
  if (pretrained != nullptr) limits = pretrained->LimitsFor(given.vocabulary);
  if (pretrained != nullptr) limits.label_order = pretrained->Labels();
  if (limits.tokenizer.has_value())
    special_tokens =
        std::ssize(limits.tokenizer->prefix()) + std::ssize(limits.tokenizer->suffix());
  const int64_t most =
      settings.Integer("model.max_tokens", special_tokens + 1, 1 << 20).value_or(given.positions);
  if (pretrained != nullptr && (most > given.positions || most <= special_tokens)) {
    throw settings.Problem("model.max_tokens", "is ", most, ", and the pretrained model has ",
                           given.positions, " positions");
  }
  limits.most_tokens = most;
  return limits;
}

// At a rate that spares pretrained layers, a new classifier would take many epochs to grow.
void HastenNewClassifier(TrainOptions& options) {
  constexpr double kFactor = 30;
  constexpr const char* kWeight = "classifier.weight";
  if (!MatchesAnyGlob(options.load.skip, kWeight)) return;
  options.groups.emplace_back(kWeight, options.optimizer).optimizer.learning_rate =
      kFactor * options.optimizer.learning_rate.value_or(0);
}

BuiltInModel MakeBertClassifier(Settings& settings, bool trained) {
  const auto pretrained = Pretrained::Read(settings, trained, "bert");
  TransformerOptions given =
      pretrained ? ReadBertConfig(*pretrained) : TransformerOptions{.dropout = 0.1};
  const TextLimits limits = ReadBertLimits(settings, pretrained.get(), given);
  const int64_t most_tokens = limits.most_tokens.value_or(0);
  if (!pretrained) given.positions = most_tokens;
  const TransformerKeys keys(settings, trained, given, pretrained);
  const auto texts = std::make_shared<LabelledTextFeaturizer>(settings, trained, limits);

  const auto make_network = [=](const Module& module, int64_t classes) -> Network {
    const BertClassifier bert(module, keys.OptionsFor(texts->token_count()), classes);
    return {.outputs = [=](const Batch& batch) { return bert(batch.sequences(), batch.noise); }};
  };
  const bool has_default_rate =
      !settings.Has("optimizer.learning_rate") && !settings.Has("optimizer.kind");
  const auto complete_options = [=](const World& world, const BuiltInModel& model,
                                    TrainOptions& options) {
    if (!pretrained) return;
    pretrained->WarnOfUnusedRows(world, limits);
    const Names& labels = texts->classes();
    pretrained->StartFromWeights(model.network.module, "bert.", {"bert.pooler.*", "classifier.*"},
                                 labels == pretrained->Labels() ? Names() : Names{"classifier.*"},
                                 options);
    const auto is_stored_head = [](const std::string& name) { return name == "classifier.weight"; };
    // A stored head that is replaced is skipped twice: as the model's, and as the file's.
    if (std::ranges::count_if(options.load.skip, is_stored_head) > 1) {
      world.Log(
          "note: the pretrained classifier has other labels than the data, so a new one takes its "
          "place. To go on training a Lockstep model on some of its labels, use train.init_from");
    }
    if (has_default_rate) HastenNewClassifier(options);
    options.model_files =
        pretrained->FilesToSave(BertConfigChanges(keys.options(), labels), most_tokens);
  };
  return {.featurizer = texts,
          .make_network = make_network,
          .head = ClassesHead(),
          .keys = keys.After({{"format", nullptr},
                              {"text_column", nullptr},
                              {"label_column", nullptr},
                              {"labels", nullptr},
                              {"max_tokens", most_tokens}}),
          .optimizer_defaults = keys.OptimizerDefaults(),
          .undecayed = {"*.bias", "*.LayerNorm.weight"},
          .complete_options = complete_options};
}

constexpr ModelKind::Template kBertClassifierTemplate = {
    .purpose =
        "A BERT classifier of texts. To fine-tune one, replace its sizes with pretrained = "
        "\"FOLDER\".",
    .data = LabelledTextFeaturizer::kTemplate,
    .model = R"(layers = 4
width = 256
heads = 4
# dropout = 0.1
# max_tokens = 128        # longer texts are cut)",
    .learning_rate = std::nullopt,
    .batch_size = 32};

}  // namespace

ModelKind BertClassifierKind() {
  return {.name = "bert_classifier",
          .make = MakeBertClassifier,
          .optimizer = OptimizerKind::kAdamW,
          .defaults = {.batch_size = 32, .epochs = 3},
          .job_template = kBertClassifierTemplate,
          .proposal = {.learning_rate = std::nullopt, .largest_batch = 32}};
}

}  // namespace lockstep
