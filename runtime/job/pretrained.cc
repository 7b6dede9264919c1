#include "runtime/job/pretrained.h"

#include <algorithm>
#include <fstream>
#include <set>

#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "runtime/ingest/text/line_reader.h"
#include "runtime/io/checksum.h"
#include "runtime/io/glob.h"
#include "runtime/io/json_nesting.h"
#include "runtime/io/safetensors_file.h"
#include "runtime/job/model_store.h"

namespace lockstep {
namespace {

constexpr const char* kHubConfig = "config.json";
constexpr const char* kHubTokenizer = "tokenizer.json";
constexpr const char* kHubTokenizerConfig = "tokenizer_config.json";
constexpr const char* kHubWeights = "model.safetensors";
// The first two must be there.
constexpr const char* kHubFiles[] = {kHubConfig, kHubTokenizer, kHubTokenizerConfig,
                                     "special_tokens_map.json"};
constexpr int64_t kLargestHubFile = 128 << 20;

// The key of model.json that holds a file's text.
std::string KeyOfHubFile(std::string_view file) {
  return absl::StrCat("pretrained_", absl::StripSuffix(file, ".json"));
}

// What to do about a folder that lacks `file`.
std::string_view AdviceOnMissing(const std::filesystem::path& folder, std::string_view file) {
  std::error_code ignored;
  if (std::filesystem::exists(folder / "snapshots", ignored))
    return "name the folder under its snapshots/";
  if (std::filesystem::exists(folder / "model.json", ignored))
    return "to start from a model that Lockstep trained from scratch, use train.init_from";
  return file == kHubConfig ? "download that file too"
                            : "download that file too, or if the model has none, load the model "
                              "and its tokenizer in Transformers and call save_pretrained on each";
}

void RequireHubFile(const Settings& settings, const std::filesystem::path& folder,
                    const char* file) {
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(folder / file, ignored)) {
    throw settings.Problem("model.pretrained", "names ", folder.string(), ", which has no ", file,
                           "; ", AdviceOnMissing(folder, file));
  }
  constexpr std::string_view kPointer = "version https://git-lfs";
  std::string start(kPointer.size(), ' ');
  std::ifstream(folder / file, std::ios::binary).read(start.data(), std::ssize(start));
  if (start == kPointer)
    throw BadInput((folder / file).string(),
                   ": this is only a Git LFS pointer; run `git lfs pull`");
}

}  // namespace

std::shared_ptr<const Pretrained> Pretrained::Read(Settings& settings, bool trained,
                                                   std::string_view model_type) {
  const auto read = std::make_shared<Pretrained>();
  const std::optional<std::filesystem::path> folder =
      trained ? std::nullopt : settings.Path("model.pretrained");
  if (folder.has_value()) {
    std::error_code ignored;
    if (std::filesystem::is_regular_file(*folder, ignored))
      throw settings.Problem("model.pretrained", "names a file; name the folder that it is in");
    if (!std::filesystem::is_directory(*folder, ignored)) {
      throw settings.Problem("model.pretrained", "names ", folder->string(),
                             ", which is no folder. Lockstep downloads nothing, so first fetch the "
                             "model, as with `hf download NAME --local-dir FOLDER`");
    }
    read->source_ = ModelFolder(*folder);
    read->is_folder_ = true;
    RequireHubFile(settings, read->source_, kHubConfig);
    for (const char* file : kHubFiles) {
      if (std::filesystem::exists(read->source_ / file, ignored))
        read->files_[file] = ReadSmallFile(read->source_ / file, kLargestHubFile, "this file");
    }
  } else {
    std::optional<Settings> warm_start = trained ? std::nullopt : DescriptionOfWarmStart(settings);
    if (!trained && !warm_start.has_value()) return nullptr;
    Settings& saved = warm_start.has_value() ? *warm_start : settings;
    for (const char* file : kHubFiles) {
      if (const auto text = saved.Name("model." + KeyOfHubFile(file))) read->files_[file] = *text;
    }
    if (read->files_.empty()) return nullptr;
    read->source_ = saved.entries().at("model." + KeyOfHubFile(read->files_.begin()->first)).origin;
  }
  read->config_ = read->Parse(kHubConfig);
  if (const nlohmann::json type = read->Find("model_type"); type != std::string(model_type)) {
    throw BadInput(read->OriginOf(kHubConfig), ": the architecture ", type.dump(),
                   " is not supported by this model.kind. bert_classifier reads \"bert\", and gpt "
                   "reads \"gpt2\"");
  }
  if (read->is_folder_) {
    RequireHubFile(settings, read->source_, kHubTokenizer);
    if (!settings.Has("train.init_from")) RequireHubFile(settings, read->source_, kHubWeights);
  }
  if (read->files_.contains(kHubTokenizerConfig)) read->Parse(kHubTokenizerConfig);
  return read;
}

void Pretrained::SuggestKind(Settings& settings) {
  if (settings.Has("model.kind") || !settings.Has("model.pretrained")) return;
  // Read reports whatever is wrong with the folder.
  const nlohmann::json config = nlohmann::json::parse(
      std::ifstream(ModelFolder(settings.Path("model.pretrained").value_or("")) / kHubConfig),
      nullptr, /*allow_exceptions=*/false);
  const bool is_gpt = config.contains("model_type") && config["model_type"] == "gpt2";
  settings.Set("model.kind", {.items = {is_gpt ? "gpt" : "bert_classifier"}});
}

std::string Pretrained::OriginOf(std::string_view file) const {
  return is_folder_ ? (source_ / file).string()
                    : absl::StrCat(source_.string(), ": ", KeyOfHubFile(file));
}

nlohmann::json Pretrained::Parse(const std::string& file) const {
  if (!files_.contains(file)) throw BadInput(OriginOf(file), " is missing");
  try {
    RequireShallowJson(files_.at(file));
    return nlohmann::json::parse(files_.at(file)).get<nlohmann::json::object_t>();
  } catch (const std::exception& error) {
    throw BadInput(OriginOf(file), ": ", error.what());
  }
}

Error Pretrained::BadValue(const std::string& key, std::string_view problem) const {
  return BadInput(OriginOf(kHubConfig), ": ", key, " is ", Find(key).dump(), ", ", problem);
}

std::optional<int64_t> Pretrained::Size(const std::string& key, int64_t least) const {
  constexpr int64_t kMost = 1 << 24;
  const nlohmann::json value = Find(key);
  if (value.is_null()) return std::nullopt;
  if (!value.is_number_integer() || value < least || value > kMost)
    throw BadValue(key, absl::StrCat("and must be a whole number from ", least, " to ", kMost));
  return value.get<int64_t>();
}

std::optional<double> Pretrained::Fraction(const std::string& key) const {
  const nlohmann::json value = Find(key);
  if (value.is_null()) return std::nullopt;
  if (!value.is_number() || value < 0 || value >= 1)
    throw BadValue(key, "and must be at least 0 and below 1");
  return value.get<double>();
}

std::optional<bool> Pretrained::NamesExactGelu(const std::string& key) const {
  const nlohmann::json name = Find(key);
  if (name.is_null()) return std::nullopt;
  if (name == "gelu") return true;
  if (name == "gelu_new" || name == "gelu_pytorch_tanh" || name == "gelu_fast") return false;
  throw BadValue(key, "which is not supported; the activation must be a GELU");
}

void Pretrained::Require(const std::string& key, const nlohmann::json& supported) const {
  if (!Find(key).is_null() && Find(key) != supported)
    throw BadValue(key, "which is not supported; it must be " + supported.dump());
}

Names Pretrained::Labels() const {
  const nlohmann::json names = Find("id2label");
  // Transformers leaves the names out if they are its two default ones.
  if (!names.is_object()) return {"0", "1"};
  Names labels;
  for (size_t id = 0; id < names.size(); ++id) {
    const nlohmann::json name = names.value(absl::StrCat(id), nlohmann::json());
    labels.push_back(!name.is_string() || name == absl::StrCat("LABEL_", id)
                         ? absl::StrCat(id)
                         : name.get<std::string>());
  }
  return labels;
}

TextLimits Pretrained::LimitsFor(int64_t embedding_rows) const {
  if (!files_.contains(kHubTokenizer)) throw BadInput(OriginOf(kHubTokenizer), " is missing");
  const std::string& text = files_.at(kHubTokenizer);
  const Tokenizer tokenizer(text, OriginOf(kHubTokenizer));
  if (tokenizer.size() > embedding_rows) {
    throw BadInput(OriginOf(kHubTokenizer), ": it has ", tokenizer.size(),
                   " tokens, and the vocab_size of config.json is only ", embedding_rows);
  }
  return {.tokenizer = tokenizer,
          .tokenizer_key = absl::StrCat("tokenizer ", Checksum().Add(text).value()),
          .embedding_rows = embedding_rows};
}

void Pretrained::WarnOfUnusedRows(const World& world, const TextLimits& limits) const {
  // Embeddings are often rounded up to a multiple of this.
  constexpr int64_t kUsualRounding = 128;
  const int64_t tokens = limits.tokenizer.has_value() ? limits.tokenizer->size() : 0;
  if (limits.embedding_rows - tokens < kUsualRounding) return;
  world.Log(absl::StrCat("warning: ", OriginOf(kHubTokenizer), " has ", tokens,
                         " tokens and the embedding has ", limits.embedding_rows,
                         " rows; is it another model's tokenizer?"));
}

void Pretrained::Describe(nlohmann::ordered_json& description) const {
  for (const auto& [file, text] : files_) description[KeyOfHubFile(file)] = AsValidUtf8(text);
}

void Pretrained::StartFromWeights(const Module& network, std::string_view prefix,
                                  const Names& optional, const Names& replaced,
                                  TrainOptions& options) const {
  if (!is_folder_ || !options.init_from.empty()) return;
  options.init_from = source_ / kHubWeights;
  const SafetensorsReader file(options.init_from);
  std::set<std::string> stored;
  for (const auto& [name, entry] : file.entries()) stored.insert(name);
  for (const auto& [name, kept] : file.ties()) stored.insert(name);
  std::set<std::string> unused = stored;
  for (const auto& [name, tensor] : network.state()) {
    // The first BERT files name a norm's weights as TensorFlow did.
    const std::string old_name = absl::StrReplaceAll(
        name, {{"LayerNorm.weight", "LayerNorm.gamma"}, {"LayerNorm.bias", "LayerNorm.beta"}});
    const Names spellings = {name, old_name, std::string(absl::StripPrefix(name, prefix)),
                             std::string(absl::StripPrefix(old_name, prefix))};
    const auto found = std::ranges::find_first_of(spellings, stored);
    const bool is_lacking = found == spellings.end();
    if (MatchesAnyGlob(replaced, name) || (is_lacking && MatchesAnyGlob(optional, name))) {
      options.load.skip.push_back(name);
      continue;
    }
    if (is_lacking) {
      throw BadInput(options.init_from.string(), ": it lacks \"", name,
                     "\", which the model in config.json has");
    }
    unused.erase(*found);
    if (*found != name) options.load.rename.push_back({*found, name});
  }
  for (const std::string& name : unused) {
    // Other tasks' heads, masks and position ids may go, but a layer that config.json lacks may
    // not.
    if (MatchesAnyGlob({"*encoder.layer.*", "h.*.weight", "transformer.h.*.weight"}, name)) {
      throw BadInput(options.init_from.string(), ": it has \"", name,
                     "\", which the model in config.json lacks");
    }
    options.load.skip.push_back(name);
  }
}

std::map<std::string, std::string> Pretrained::FilesToSave(const nlohmann::json& changes,
                                                           int64_t most_tokens) const {
  std::map<std::string, std::string> files = files_;
  nlohmann::json config = config_;
  for (const char* stale :
       {"_name_or_path", "torch_dtype", "dtype", "problem_type", "num_labels", "_num_labels"})
    config.erase(stale);
  config.update(changes);
  files[kHubConfig] = config.dump(2) + "\n";

  nlohmann::json settings =
      files_.contains(kHubTokenizerConfig) ? Parse(kHubTokenizerConfig) : nlohmann::json::object();
  settings["model_max_length"] = most_tokens;
  // Transformers builds BERT's normalizer from these, whatever tokenizer.json says.
  const nlohmann::json normalizer = Parse(kHubTokenizer).value("normalizer", nlohmann::json());
  for (const auto& [from, to] : {std::pair("lowercase", "do_lower_case"),
                                 {"strip_accents", "strip_accents"},
                                 {"handle_chinese_chars", "tokenize_chinese_chars"}}) {
    if (normalizer.contains(from)) settings[to] = normalizer[from];
  }
  files[kHubTokenizerConfig] = settings.dump(2) + "\n";
  return files;
}

}  // namespace lockstep
