#include "runtime/io/safetensors_file.h"
#include "tests/support/support.h"

namespace lockstep {
namespace {

using testing::AllOf;
using testing::Each;
using testing::ElementsAre;
using testing::EndsWith;
using testing::HasSubstr;
using testing::IsEmpty;

// The file is a pretrained model with BERT's names and one matrix in GPT-2's layout. The model has
// the same body under other names, and a new head.
class PartialLoadTest : public testing::Test {
 protected:
  LoadReport Load(const LoadOptions& options) const {
    SaveTensors(path_, file_);
    return LoadWeights(path_, model_, options);
  }

  // Also checks that the model has not changed.
  std::string RefusalOf(const LoadOptions& options) const {
    const std::string error = ErrorOf([&] { Load(options); });
    for (const auto& [name, tensor] : model_.state()) EXPECT_THAT(Values(tensor), Each(0)) << name;
    return error;
  }

  void ExpectTheBody() const {
    EXPECT_THAT(Values(norm_), ElementsAre(7, 8));
    EXPECT_THAT(Values(dense_), ElementsAre(1, 3, 5, 2, 4, 6));
    EXPECT_THAT(Values(head_), Each(0));
  }

  const ScratchFolder folder_;
  const std::filesystem::path path_ = folder_.path() / "w.safetensors";
  const Module model_{{.device = TestDevice(), .dtype = DType::kFloat64}};
  const Tensor norm_ = model_.Zeros("blocks.0.norm.weight", {2});
  const Tensor dense_ = model_.Zeros("blocks.0.dense.weight", {2, 3});
  const Tensor head_ = model_.Zeros("head.weight", {1, 2});
  std::vector<NamedTensor> file_ = {{"bert.h.0.norm.gamma", Floats({7, 8})},
                                    {"bert.h.0.fc.weight", Floats({1, 2, 3, 4, 5, 6}, {3, 2})},
                                    {"head.weight", Floats({1, 2, 3, 4}, {2, 2})},
                                    {"cls.bias", Floats({9})}};
  LoadOptions rules_ = {.rename = {{"bert.h.*", "blocks.*"},
                                   {"*.gamma", "*.weight"},
                                   {"blocks.*.fc.*", "blocks.*.dense.*"}},
                        .skip = {"head.*", "cls.*"},
                        .transpose = {"*.dense.weight"}};
};

TEST_F(PartialLoadTest, LoadsAPretrainedBodyUnderANewHead) {
  testing::internal::CaptureStderr();
  const LoadReport report = Load(rules_);
  const std::string note = testing::internal::GetCapturedStderr();
  ExpectTheBody();
  EXPECT_THAT(report.not_loaded, ElementsAre("head.weight"));
  EXPECT_THAT(report.unused, ElementsAre("cls.bias", "head.weight"));
  const std::string line = "note: " + path_.string() +
                           R"(: loaded 2 of the model's 3 tensors; not loaded: "head.weight"; )"
                           "unused in the file: \"cls.bias\", \"head.weight\"\n";
  EXPECT_EQ(note, Rank() == 0 ? line : "");
}

TEST_F(PartialLoadTest, AWholeModelLoadsInSilence) {
  file_ = model_.state();
  testing::internal::CaptureStderr();
  const LoadReport report = Load({});
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
  EXPECT_THAT(report.not_loaded, IsEmpty());
  EXPECT_THAT(report.unused, IsEmpty());
}

TEST_F(PartialLoadTest, TheNoteCountsWhatItHasNoRoomFor) {
  for (int i = 0; i < 20; ++i) file_.push_back({absl::StrCat("cls.", i), Floats({1})});
  SaveTensors(path_, file_);
  EXPECT_THAT(LoadInto(path_, model_.state(), rules_), testing::Optional(EndsWith("and 16 more")));
}

TEST_F(PartialLoadTest, RulesMayNameAWrapperOrLeaveItOut) {
  for (NamedTensor& stored : file_) stored.name = "module." + stored.name;
  Load(rules_);
  ExpectTheBody();
  norm_.CopyFrom(Tensor::Zeros({2}, norm_.options()));
  rules_.rename.insert(rules_.rename.begin(), {"module.*", "*"});
  EXPECT_THAT(Load(rules_).unused, ElementsAre("module.cls.bias", "module.head.weight"));
  ExpectTheBody();
}

TEST_F(PartialLoadTest, RulesTakeACsrMatrixByItsOwnName) {
  const Tensor pruned = model_.Parameter("pruned", ToCsr(Floats({0, 1}, {1, 2})));
  file_.push_back({"sparse", ToCsr(Floats({0, 5}, {1, 2}))});
  rules_.rename.push_back({"sparse", "pruned"});
  rules_.skip.emplace_back("pruned");
  EXPECT_THAT(Load(rules_).not_loaded, ElementsAre("head.weight", "pruned"));
  EXPECT_THAT(Values(ToDense(pruned)), ElementsAre(0, 1));
  rules_.skip.pop_back();
  Load(rules_);
  EXPECT_THAT(Values(ToDense(pruned)), ElementsAre(0, 5));
}

TEST_F(PartialLoadTest, AnErrorSaysWhichRuleWouldMendIt) {
  EXPECT_THAT(
      RefusalOf({}),
      AllOf(HasSubstr(R"(needs "blocks.0.norm.weight")"),
            HasSubstr(
                R"(add "blocks.0.norm.weight" to LoadOptions::skip (in a job, train.init_skip))")));
  EXPECT_THAT(
      RefusalOf({rules_.rename, rules_.skip}),
      AllOf(HasSubstr(R"("bert.h.0.fc.weight" has shape [3, 2])"),
            HasSubstr(
                R"(add "blocks.0.dense.weight" to LoadOptions::skip (in a job, train.init_skip))"),
            EndsWith("to the transpose rules")));
  EXPECT_THAT(
      RefusalOf({rules_.rename, {"cls.*"}, rules_.transpose}),
      EndsWith(
          R"(make it [1, 2]; to leave it out, add "head.weight" to LoadOptions::skip (in a job, train.init_skip))"));
  EXPECT_THAT(
      RefusalOf({rules_.rename, {"head.*"}, rules_.transpose}),
      EndsWith(
          R"(model lacks; to leave it out, add "cls.bias" to LoadOptions::skip (in a job, train.init_skip))"));
  // A checkpoint takes no rules, so its errors speak of none.
  EXPECT_THAT(ErrorOf([&] { LoadInto(path_, model_.state()); }), EndsWith("which the file lacks"));
}

TEST_F(PartialLoadTest, ARuleThatMatchesNothingIsAnError) {
  EXPECT_THAT(RefusalOf({.rename = {{"bert.", ""}}}),
              HasSubstr(R"(rename rule from "bert." matches no name)"));
  EXPECT_THAT(RefusalOf({rules_.rename, {"head"}}), HasSubstr(R"(rule "head" matches no name)"));
  EXPECT_THAT(RefusalOf({rules_.rename, rules_.skip, {"head.weight"}}),
              HasSubstr(R"(transpose rule "head.weight" matches no tensor)"));
}

TEST_F(PartialLoadTest, RulesThatMakeNoSenseAreErrors) {
  EXPECT_THAT(RefusalOf({.rename = {{"bert.*", "body"}}}), HasSubstr("as many * on both sides"));
  EXPECT_THAT(RefusalOf({.skip = {"*"}}), HasSubstr("leave nothing to load"));
  EXPECT_THAT(RefusalOf({rules_.rename, rules_.skip, {"*.weight"}}),
              HasSubstr(R"("blocks.0.norm.weight", which is not a dense matrix)"));
  file_.push_back({"blocks.0.norm.weight", Floats({1, 2})});
  EXPECT_THAT(RefusalOf(rules_),
              HasSubstr(R"(both "bert.h.0.norm.gamma" and "blocks.0.norm.weight" would load)"));
}

}  // namespace
}  // namespace lockstep
