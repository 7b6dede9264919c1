#ifndef LOCKSTEP_RUNTIME_INGEST_SUBWORD_SUBWORD_MODEL_H_
#define LOCKSTEP_RUNTIME_INGEST_SUBWORD_SUBWORD_MODEL_H_

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "nlohmann/json_fwd.hpp"

namespace lockstep {

using TokenIds = absl::flat_hash_map<std::string, int32_t>;

// The pre-tokenizer and the model of a tokenizer.json, which split normalized text into tokens.
class SubwordModel {
 public:
  virtual ~SubwordModel() = default;

  virtual void Encode(std::string_view text, std::vector<int32_t>& ids) const = 0;
  // The bytes that a token of the vocabulary adds to a text.
  virtual std::string Decode(std::string_view token) const = 0;
};

// Each takes the file's "model" and its vocabulary.
std::unique_ptr<const SubwordModel> MakeWordPiece(const nlohmann::json& model, TokenIds ids);
std::unique_ptr<const SubwordModel> MakeByteLevelBpe(const nlohmann::json& model,
                                                     const TokenIds& ids);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_INGEST_SUBWORD_SUBWORD_MODEL_H_
