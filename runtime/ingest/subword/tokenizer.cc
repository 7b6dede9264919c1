#include "runtime/ingest/subword/tokenizer.h"

#include <functional>
#include <utility>

#include "nlohmann/json.hpp"
#include "ops/base/error.h"
#include "runtime/ingest/subword/added_tokens.h"
#include "runtime/ingest/subword/bert_normalizer.h"
#include "runtime/ingest/subword/subword_model.h"
#include "runtime/ingest/text/line_reader.h"
#include "runtime/ingest/utf8.h"
#include "runtime/io/json_nesting.h"

namespace lockstep {
namespace {

using Json = nlohmann::json;
using Normalizer = std::function<std::string(std::string_view)>;

constexpr int64_t kMostTokens = 1 << 24;
constexpr int64_t kLargestTokenizer = 256 << 20;

Error UnsupportedPart(std::string_view part) {
  return BadInput(
      part, " is not supported; Lockstep reads BERT's WordPiece and GPT-2's byte-level ", "BPE");
}

// A step's type, which is "none" if the file has no such step.
std::string TypeOfStep(const Json& file, const char* step) {
  return file.contains(step) && !file[step].is_null() ? file[step].at("type").get<std::string>()
                                                      : "none";
}

// Old files do not name their model's type.
std::string TypeOfModel(const Json& model) {
  if (model.contains("type")) return model["type"];
  if (model.contains("merges")) return "BPE";
  if (model.contains("max_input_chars_per_word")) return "WordPiece";
  return model.at("vocab").is_array() ? "Unigram" : "WordLevel";
}

int32_t TokenIdIn(const Json& number) {
  if (!number.is_number_unsigned() || number >= kMostTokens)
    throw BadInput("the id ", Quoted(number.dump()), " is not from 0 to ", kMostTokens - 1);
  return number;
}

Normalizer NormalizerOf(const Json& file) {
  const std::string type = TypeOfStep(file, "normalizer");
  if (type == "none") return [](std::string_view text) { return std::string(text); };
  if (type == "NFC") return ComposeAccents;
  if (type != "BertNormalizer") throw UnsupportedPart("the normalizer " + Quoted(type));
  const Json& step = file["normalizer"];
  const bool lowers_case = step.value("lowercase", true);
  const Json strips = step.value("strip_accents", Json());
  return BertNormalizer{step.value("clean_text", true), step.value("handle_chinese_chars", true),
                        strips.is_null() ? lowers_case : strips.get<bool>(), lowers_case};
}

void RequireUnset(const Json& step, std::initializer_list<const char*> options) {
  for (const char* option : options) {
    const Json value = step.value(option, Json());
    if (!value.is_null() && value != false && value != Json("") && value != 0)
      throw UnsupportedPart(absl::StrCat(option, " = ", value.dump()));
  }
}

}  // namespace

struct internal::TokenizerParts {
  explicit TokenizerParts(const Json& file) {
    ReadModel(file);
    normalize = NormalizerOf(file);
    for (const Json& added : file.value("added_tokens", Json::array())) AddToken(added);
    ReadSpecialTokens(file);
  }

  void ReadModel(const Json& file) {
    const Json& settings = file.at("model");
    const std::string type = TypeOfModel(settings);
    if (type != "BPE" && type != "WordPiece") throw UnsupportedPart("the model " + Quoted(type));
    if (const std::string splitter = TypeOfStep(file, "pre_tokenizer");
        splitter != (type == "BPE" ? "ByteLevel" : "BertPreTokenizer"))
      throw UnsupportedPart(absl::StrCat(type, " with the pre_tokenizer ", Quoted(splitter)));
    TokenIds ids;
    for (const auto& [token, id] : settings.at("vocab").items()) ids[token] = TokenIdIn(id);
    if (type == "BPE") {
      RequireUnset(file["pre_tokenizer"], {"add_prefix_space"});
      if (!file["pre_tokenizer"].value("use_regex", true))
        throw UnsupportedPart("use_regex = false");
      RequireUnset(settings, {"dropout", "continuing_subword_prefix", "end_of_word_suffix",
                              "ignore_merges", "fuse_unk", "byte_fallback"});
    }
    model = type == "BPE" ? MakeByteLevelBpe(settings, ids) : MakeWordPiece(settings, ids);
    for (const auto& [token, id] : settings["vocab"].items()) TextOf(id) = model->Decode(token);
    parts_words = type == "WordPiece";
  }

  void AddToken(const Json& added) {
    RequireUnset(added, {"single_word"});
    const std::string text = added.at("content");
    const int32_t id = TokenIdIn(added.at("id"));
    TextOf(id) = (parts_words ? " " : "") + text;
    const bool is_normalized = added.value("normalized", false);
    (is_normalized ? added_after_normalizing : added_before_normalizing)
        .Add({is_normalized ? normalize(text) : text, id, added.value("lstrip", false),
              added.value("rstrip", false)});
  }

  void ReadSpecialTokens(const Json& file) {
    const std::string type = TypeOfStep(file, "post_processor");
    if (type == "none" || type == "ByteLevel") return;
    const Json& step = file["post_processor"];
    const auto add = [&](std::vector<int32_t>& end, const Json& id) {
      TextOf(end.emplace_back(TokenIdIn(id)));
    };
    if (type == "BertProcessing" || type == "RobertaProcessing") {
      add(prefix, step.at("cls").at(1));
      return add(suffix, step.at("sep").at(1));
    }
    if (type != "TemplateProcessing") throw UnsupportedPart("the post_processor " + Quoted(type));
    for (std::vector<int32_t>* end = &prefix; const Json& item : step.at("single")) {
      if (item.contains("Sequence")) {
        end = &suffix;
        continue;
      }
      const std::string name = item.at("SpecialToken").at("id");
      for (const Json& id : step.at("special_tokens").at(name).at("ids")) add(*end, id);
    }
  }

  std::string& TextOf(size_t id) {
    if (id >= texts.size()) texts.resize(id + 1);
    return texts[id];
  }

  AddedTokens added_before_normalizing;
  Normalizer normalize;
  AddedTokens added_after_normalizing;
  std::unique_ptr<const SubwordModel> model;
  // Whether spaces are left out of tokens, and so must be put back between words.
  bool parts_words = false;
  std::vector<int32_t> prefix;
  std::vector<int32_t> suffix;
  // The bytes that each id adds to a text.
  std::vector<std::string> texts;
};

Tokenizer::Tokenizer(const std::filesystem::path& file)
    : Tokenizer(ReadSmallFile(file, kLargestTokenizer, "a tokenizer"), file.string()) {}

Tokenizer::Tokenizer(std::string_view json, std::string_view origin) {
  try {
    RequireShallowJson(json);
    parts_ = std::make_shared<internal::TokenizerParts>(Json::parse(json));
  } catch (const Json::exception& error) {
    throw BadInput(origin, ": this is no tokenizer.json, or a damaged one: ", error.what());
  } catch (const Error& error) {
    throw BadInput(origin, ": ", error.what());
  }
}

std::vector<int32_t> Tokenizer::Encode(std::string_view text) const {
  // PCRE2 is told that the text has been checked.
  for (std::string_view rest = text; !rest.empty();) TakeCharacter(rest);
  std::vector<int32_t> ids;
  parts_->added_before_normalizing.Split(text, ids, [&](std::string_view raw) {
    parts_->added_after_normalizing.Split(
        parts_->normalize(raw), ids,
        [&](std::string_view normalized) { parts_->model->Encode(normalized, ids); });
  });
  return ids;
}

const std::vector<int32_t>& Tokenizer::prefix() const { return parts_->prefix; }
const std::vector<int32_t>& Tokenizer::suffix() const { return parts_->suffix; }

std::string Tokenizer::Decode(const std::vector<int64_t>& ids) const {
  std::string bytes;
  for (const int64_t id : ids) {
    if (id >= 0 && id < size()) bytes += parts_->texts[id];
  }
  return IsAscii(bytes) ? bytes : AsValidUtf8(bytes);
}

int64_t Tokenizer::size() const { return std::ssize(parts_->texts); }

}  // namespace lockstep
