#ifndef LOCKSTEP_RUNTIME_INGEST_SUBWORD_BERT_NORMALIZER_H_
#define LOCKSTEP_RUNTIME_INGEST_SUBWORD_BERT_NORMALIZER_H_

#include <string>
#include <string_view>

namespace lockstep {

// The BertNormalizer of a tokenizer.json. Its steps run in the order of the members.
struct BertNormalizer {
  std::string operator()(std::string_view text) const;

  // Drops control characters, and makes all white space plain spaces.
  bool cleans = true;
  // Puts spaces around each Chinese character.
  bool parts_ideographs = true;
  bool strips_accents = true;
  bool lowers_case = true;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_INGEST_SUBWORD_BERT_NORMALIZER_H_
