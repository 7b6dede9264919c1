#include <fstream>

#include "absl/strings/str_replace.h"
#include "nlohmann/json.hpp"
#include "runtime/ingest/text/plain_text_source.h"
#include "tests/support/support.h"

namespace lockstep {
namespace {

using testing::HasSubstr;

nlohmann::json HubJson(const std::string& path) {
  return nlohmann::json::parse(std::ifstream("tests/golden/hub/" + path));
}

TEST(TokenizerTest, GivesTheIdsOfTheTokenizersPackage) {
  for (const std::string model : {"bert", "gpt2"}) {
    const Tokenizer tokenizer("tests/golden/hub/" + model + "/tokenizer.json");
    const nlohmann::json cases = HubJson(model + "/tokens.json");
    ASSERT_GT(cases.size(), 100);
    for (const nlohmann::json& one : cases) {
      const std::string text = one[0];
      std::vector<int32_t> ids = tokenizer.prefix();
      std::ranges::copy(tokenizer.Encode(text), std::back_inserter(ids));
      std::ranges::copy(tokenizer.suffix(), std::back_inserter(ids));
      EXPECT_EQ(ids, one[1].get<std::vector<int32_t>>()) << model << ": " << one[0];
      if (model == "gpt2") {
        EXPECT_EQ(tokenizer.Decode({ids.begin(), ids.end()}), text);
      }
    }
  }
}

TEST(TokenizerTest, AHugeWordIsEncodedAndHalfACharacterDecodesAsAReplacement) {
  const Tokenizer tokenizer("tests/golden/hub/gpt2/tokenizer.json");
  for (const char letter : {'x', ' '}) {
    const std::string word(1 << 18, letter);
    const std::vector<int32_t> ids = tokenizer.Encode(word);
    EXPECT_TRUE(tokenizer.Decode({ids.begin(), ids.end()}) == word);
  }
  EXPECT_EQ(tokenizer.Decode({tokenizer.Encode("\u0800").front(), -1, 1 << 20}), "\uFFFD");
  EXPECT_THAT(ErrorOf([&] { tokenizer.Encode("\xFF"); }), HasSubstr("not UTF-8"));
}

TEST(TokenizerTest, AFilesRowsHaveTheTokensOfItsWholeTextWhereverItIsCut) {
  const Tokenizer tokenizer("tests/golden/hub/gpt2/tokenizer.json");
  const std::string text = "\n \nthe  \n\n\n  Cat\u00A0\n\t\n<|endoftext|>\nsat \n on\n\n";
  const ScratchFolder folder;
  RowFormat format = PlainTextFormat(TokenKind::kChar, RowEnds::kAfterWord, nullptr);
  format.encoder.SetTokenRule({[&](std::string_view row) { return tokenizer.Encode(row); }});
  format.skips_bad_rows = true;
  for (const std::string& saved : {text, absl::StrReplaceAll(text, {{"\n", "\r\n"}}),
                                   absl::StrReplaceAll(text, {{"sat", "bad \xFF\nsat"}})}) {
    const DataFiles files({folder.Write("text", saved)});
    const auto source = format.source_of(files);
    for (int64_t cut = 1; cut <= std::ssize(saved); ++cut) {
      RowBuilder rows;
      const ReadPosition end = EncodePiece(*source, {.end = cut}, format, rows, nullptr).end;
      EncodePiece(*source, {.begin = end}, format, rows, nullptr);
      std::vector<int32_t> ids;
      for (int64_t i = 0; i < rows.size(); ++i)
        std::ranges::copy(rows.chunk()[i].ids, std::back_inserter(ids));
      ASSERT_EQ(ids, tokenizer.Encode(text)) << cut;
    }
  }
}

TEST(TokenizerTest, WhatIsNotSupportedIsNamed) {
  for (const auto& [patch, message] : std::vector<std::pair<const char*, const char*>>{
           {R"({"model": {"type": "Unigram"}})", R"(the model "Unigram" is not supported)"},
           {R"({"pre_tokenizer": {"type": "Metaspace"}})", R"(the pre_tokenizer "Metaspace")"},
           {R"({"pre_tokenizer": {"add_prefix_space": true}})", "add_prefix_space = true is not"},
           {R"({"normalizer": {"type": "Sequence"}})", R"(the normalizer "Sequence")"},
           {R"({"model": {"dropout": 0.1}})", "dropout = 0.1 is not"},
           {R"({"model": {"merges": ["no such"]}})", "lacks a token of the merge"},
           {R"({"model": {"vocab": {"a": -1}}})", R"(the id "-1" is not from 0)"},
           {R"({"model": null})", "no tokenizer.json, or a damaged one"}}) {
    nlohmann::json file = HubJson("gpt2/tokenizer.json");
    file.merge_patch(nlohmann::json::parse(patch));
    EXPECT_THAT(ErrorOf([&] { Tokenizer(file.dump(), "here").size(); }),
                testing::AllOf(testing::StartsWith("here: "), HasSubstr(message)));
  }
}

}  // namespace
}  // namespace lockstep
