#include <random>

#include "tests/support/command.h"

namespace lockstep {
namespace {

class SameBitsTest : public CommandTest {
 protected:
  // Batches are large enough for kernels to use threads, and the last one leaves parts empty.
  void UseJob(const std::string& data, const std::string& model) const {
    std::mt19937 random(1);
    std::string rows = "user,item,tags,price,text,label\n";
    for (int row = 0; row < 1143; ++row) {
      const uint64_t user = random() % 90;
      const uint64_t item = user % 3 * 20 + random() % 20;
      absl::StrAppend(&rows, "u", user, ",i", item, ",t", item % 4, "|t", item % 5, ",");
      absl::StrAppend(&rows, item % 7, ".5,w", user % 2);
      for (uint64_t words = random() % 6; words > 0; --words)
        absl::StrAppend(&rows, " w", random() % 40);
      absl::StrAppend(&rows, ",", (user + item) % 2, "\n");
    }
    folder_.Write("rows.csv", rows);
    folder_.Write("job.toml", absl::StrCat("data = {train = 'rows.csv', valid_fraction = 0.1, ",
                                           data, "}\nmodel = {", model, R"(}
optimizer = {clip_norm = 0.2}
train = {output = "run", logical_ranks = 8, batch_size = 512, epochs = 2, log_every = 1, device = ")",
                                           NameOf(TestDevice()), "\"}\n"));
  }

  // The model, the optimizer's state, and every loss, metric and fingerprint.
  std::string Outcome(int ranks, int threads, const std::string& tables,
                      const std::string& optimizer) const {
    const Finished finished =
        Lockstep(TrainWith(ranks, {"train.tables=" + tables, "optimizer.kind=" + optimizer,
                                   tables == "sharded" ? "train.shard_optimizer=true"
                                                       : "train.shard_optimizer=false"}),
                 {absl::StrCat("OMP_NUM_THREADS=", threads)});
    EXPECT_EQ(finished.status, 0) << finished.err;
    const std::vector<nlohmann::json> epochs = Records("epoch");
    std::string outcome =
        folder_.Read("run/model/model.safetensors") +
        folder_.Read(absl::StrCat("run/checkpoints/step-", epochs.at(1).at("step").dump(),
                                  "/optimizer.safetensors"));
    for (const nlohmann::json& step : Records("step")) outcome += step.at("loss").dump();
    for (const nlohmann::json& epoch : epochs) {
      for (const char* name : {"train_loss", "valid", "fingerprint"})
        outcome += epoch.at(name).dump();
    }
    return outcome;
  }

  void ExpectOneOutcome() const {
    for (int run = 0; const char* optimizer : {"adam", "adagrad"}) {
      const std::string alone = Outcome(1, 1, "replicated", optimizer);
      for (const int ranks : {1, 2, 3, 5, 8}) {
        // Between the two optimizers, each number of ranks meets both layouts.
        const char* const tables = run++ % 2 == 0 ? "sharded" : "replicated";
        EXPECT_TRUE(Outcome(ranks, ranks <= 2 ? 2 : 1, tables, optimizer) == alone)
            << optimizer << " on " << ranks << " ranks, " << tables;
      }
    }
  }
};

TEST_F(SameBitsTest, Fm) {
  UseJob("ignore = ['text']", "kind = 'fm', factors = 16, hidden = [300, 20]");
  ExpectOneOutcome();
}

TEST_F(SameBitsTest, Dlrm) {
  UseJob("ignore = ['text']",
         "kind = 'dlrm', dense_hidden = [40, 16], cross_rank = 9, hidden = [270]");
  ExpectOneOutcome();
}

TEST_F(SameBitsTest, TwoTower) {
  UseJob("ignore = ['text', 'label']",
         "kind = 'two_tower', user_columns = ['user'], item_columns = ['item', 'tags', 'price'], "
         "embedding = 16");
  ExpectOneOutcome();
}

TEST_F(SameBitsTest, LstmClassifierWithDropout) {
  UseJob("text_column = 'text'",
         "kind = 'lstm_classifier', embedding = 8, hidden = 16, dropout = 0.3");
  ExpectOneOutcome();
}

TEST_F(SameBitsTest, WhatWouldBreakThePromiseIsRefused) {
  const Words four = {"train.logical_ranks=4", "train.max_steps=3"};
  ExpectRefusal(Lockstep(TrainWith(5, four)), "can use at most 4 ranks, and not 5");
  ExpectRefusal(Lockstep(TrainWith(2, four + Words{"train.compression=bfloat16"})),
                "cannot be combined with compression");
  Succeed(TrainWith(2, four));
  for (const char* changed : {"train.logical_ranks=8", "train.logical_ranks=0"})
    ExpectRefusal(Lockstep(ResumeWith(2, {changed})), "train.logical_ranks");
}

TEST_F(SameBitsTest, AFingerprintNamesAnEpochsWeightsInItsRecordAndInInspect) {
  Succeed(TrainWith(3, {"train.tables=sharded", "train.keep=last", "train.epochs=2"}));
  const std::vector<nlohmann::json> epochs = Records("epoch");
  const std::string last = epochs.at(1).at("fingerprint");
  EXPECT_NE(epochs.at(0).at("fingerprint"), last);
  for (const char* saved : {"run/model", "run/checkpoints/step-22"})
    EXPECT_THAT(Succeed({"inspect", saved}), testing::ContainsRegex("fingerprint: +" + last));
}

}  // namespace
}  // namespace lockstep
