// TrainedModel on rows in memory, and on several threads.

#include <omp.h>

#include <cmath>
#include <thread>
#include <tuple>

#include "tests/support/command.h"

namespace lockstep {
namespace {

using testing::HasSubstr;

class ServingTest : public CommandTest {
 protected:
  using Answers =
      std::vector<std::tuple<std::string, std::optional<double>, std::optional<double>>>;

  static TrainedModel Load(const std::string& fixture) {
    return {LoneWorld(), std::filesystem::absolute("tests/fixtures") / fixture};
  }

  // Trains on a table whose label depends on both of its columns.
  TrainedModel TrainOnTags(const Words& assignments) const {
    std::string rows = "tags;size;label\n";
    for (int i = 0; i < 60; ++i)
      absl::StrAppend(&rows, i % 2 == 0 ? "a|b" : "c", ";", i * 50, ",5;", i % 2 + i / 30, "\n");
    folder_.Write("tags.csv", rows);
    Succeed(TrainWith(1, Words{"data.train=tags.csv", "data.valid=tags.csv", "data.numeric=size",
                               "model.task=regression", "optimizer.learning_rate=0.02"} +
                             assignments));
    return {LoneWorld(), folder_.path() / "run"};
  }

  static Answers Of(const std::vector<Prediction>& predictions) {
    Answers answers;
    for (const Prediction& one : predictions)
      answers.emplace_back(one.label, one.probability, one.value);
    return answers;
  }

  Answers OfFile(const TrainedModel& model, const std::string& contents) const {
    return Of(model.Predict(folder_.Write("new.csv", contents)));
  }

  const NamedRow roma_ = {
      {"Price", 10.73}, {"visits", 42}, {"Città", "Roma"}, {"kind", "oak"}, {"sold", "no"}};
};

TEST_F(ServingTest, RowsInMemoryGiveWhatTheirFileGives) {
  const std::vector<NamedRow> rows = {
      roma_,
      {{"price", "-8.92"},
       {"VISITS", 1.0},
       {"CITTÀ", "a, b"},
       {"other", 3},
       {"kind", "unseen"},
       {"sold", true}},
      {{"Price", {}}, {"visits", NAN}, {"Città", {}}, {"kind", {}}, {"sold", {}}},
      {{"Price", INFINITY}, {"visits", "NA"}, {"Città", 7}, {"kind", ""}, {"sold", ""}}};
  const Words lines = {"10.73,42,Roma,oak,no\n", "-8.92,1,\"a, b\",unseen,true\n", ",NA,,,\n",
                       "inf,NA,7,,\n"};
  const std::string header = "Price,visits,Città,kind,sold\n";
  for (const char* name : {"table_fm_v1", "table_mlp_v1"}) {
    const TrainedModel model = Load(name);
    EXPECT_EQ(Of(model.PredictRows(rows)),
              OfFile(model, header + lines[0] + lines[1] + lines[2] + lines[3]));
    for (size_t i = 0; i < rows.size(); ++i)
      EXPECT_EQ(Of({model.PredictRow(rows[i])}), OfFile(model, header + lines[i])) << name << i;
    EXPECT_TRUE(model.PredictRows({}).empty());
  }
}

TEST_F(ServingTest, MoreRowsThanAChunkStayInOrder) {
  std::vector<NamedRow> rows;
  std::string file = "Price,visits,Città\n";
  for (int i = 0; i < 17'000; ++i) {
    rows.push_back({{"Price", i % 31}, {"visits", i % 47}, {"Città", "Roma"}});
    absl::StrAppend(&file, i % 31, ",", i % 47, ",Roma\n");
  }
  const TrainedModel model = Load("table_mlp_v1");
  EXPECT_TRUE(Of(model.PredictRows(rows)) == OfFile(model, file));
}

TEST_F(ServingTest, ATextModelTakesItsColumn) {
  const TrainedModel model = Load("lstm_classifier_v1");
  EXPECT_EQ(Of(model.PredictRows(
                {{{"sentence", "Is the bus cold?"}}, {{"sentence", {}}}, {{"sentence", "CAFÉ"}}})),
            OfFile(model, "sentence\nIs the bus cold?\n\"\"\nCAFÉ\n"));
}

TEST_F(ServingTest, AListIsItsItemsJoinedAndTextHasTheDecimalMarkOfTraining) {
  const TrainedModel model = TrainOnTags({});
  const Answers of_file = OfFile(model, "tags;size\na|b;1.234\n");
  EXPECT_EQ(Of({model.PredictRow({{"tags", Words{"a", "b"}}, {"size", "1.234"}})}), of_file);
  EXPECT_EQ(Of({model.PredictRow({{"tags", "a|b"}, {"size", 1234}})}), of_file);
  EXPECT_NE(Of({model.PredictRow({{"tags", Words{"c"}}, {"size", 1234}})}), of_file);
  EXPECT_NE(Of({model.PredictRow({{"tags", "a|b"}, {"size", 1.234}})}), of_file);
}

TEST_F(ServingTest, AMissingColumnOrABadCellIsNamed) {
  const TrainedModel model = Load("table_fm_v1");
  const auto error_with = [&](const NamedRow& row) {
    return ErrorOf([&] { model.PredictRows({roma_, row}); });
  };
  EXPECT_THAT(error_with({{"Price", 1}, {"Città", "Roma"}}),
              HasSubstr("rows[1]: no column is named \"visits\""));
  EXPECT_THAT(error_with({{"Price", "dear"}, {"visits", 1}, {"Città", "Roma"}, {"kind", "oak"}}),
              HasSubstr("rows[1]: \"dear\" in column \"Price\""));
  EXPECT_THAT(error_with({{"Price", 1}, {"visits", 1}, {"Città", "Z\xFCrich"}, {"kind", "oak"}}),
              HasSubstr("column \"Città\" is not UTF-8"));
  EXPECT_THAT(ErrorOf([&] { Load("model_v1").PredictRow(roma_); }),
              HasSubstr("needs a model that reads a table"));
}

TEST_F(ServingTest, ThreadsShareAModelAndGetTheBitsOfOneThread) {
  const TrainedModel table = Load("table_fm_v1");
  const TrainedModel classes = Load("table_mlp_v1");
  const TrainedModel texts = Load("lstm_classifier_v1");
  const TrainedModel numbers = Load("model_v1");
  const Tensor samples =
      ReadLibSvm({"tests/fixtures/model_v1/rows.svm"}, {.features = 12}).inputs();
  const std::vector<NamedRow> many(200, roma_);
  const auto ask = [&](int i) {
    const NamedRow row = {{"Price", i}, {"visits", 3 * i}, {"Città", "Roma"}, {"kind", "oak"}};
    return std::vector{Of({table.PredictRow(row), classes.PredictRow(row),
                           texts.PredictRow({{"sentence", std::string(i, '?') + " the bus"}})}),
                       Of(classes.PredictRows(many)), Of(numbers.Predict(samples)),
                       Of(table.Predict("tests/fixtures/table_fm_v1/rows"))};
  };
  constexpr int kQuestions = 12;
  std::vector<std::vector<Answers>> alone(kQuestions);
  for (int i = 0; i < kQuestions; ++i) alone[i] = ask(i);

  std::vector<std::jthread> threads(4);
  for (int thread = 0; thread < std::ssize(threads); ++thread) {
    threads[thread] = std::jthread([&, thread] {
      omp_set_num_threads(thread + 1);
      for (int i = thread; i < thread + 2 * kQuestions; ++i) {
        EXPECT_TRUE(ask(i % kQuestions) == alone[i % kQuestions]) << i;
      }
      EXPECT_EQ(omp_get_max_threads(), thread + 1);
    });
  }
}

TEST_F(ServingTest, ACallLeavesTheCallersTapeAsItWas) {
  const TrainedModel model = Load("table_mlp_v1");
  const Answers expected = Of({model.PredictRow(roma_)});
  const Tensor x = Floats({3}).RequireGradient();
  Tape tape;
  EXPECT_EQ(Of({model.PredictRow(roma_)}), expected);
  tape.Backward(x * x);
  EXPECT_THAT(Values(x.gradient()), testing::ElementsAre(6));
}

}  // namespace
}  // namespace lockstep
