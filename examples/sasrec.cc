// SASRec (Kang and McAuley 2018), which predicts a user's next item from the earlier ones. Each
// line of the file is a user and an item from 1, with a user's lines together and in order of time,
// as in data/Video.txt of github.com/kang205/SASRec (Amazon reviews; McAuley et al.).
//
//   tools/with-env bazel build //examples:sasrec
//   tools/lockstep run -n 2 -- bazel-bin/examples/sasrec Video.txt

#include <algorithm>
#include <fstream>
#include <random>

#include "runtime/lockstep.h"

namespace ls = lockstep;
using Lists = std::vector<std::vector<int64_t>>;

constexpr int64_t kSteps = 50, kWidth = 64, kNegatives = 100;

// The latest kSteps items of each history, apart from its last `later` and its first `earlier`.
ls::Ragged Recent(const Lists& histories, int64_t earlier, int64_t later) {
  std::vector<int64_t> items, lengths;
  for (const std::vector<int64_t>& history : histories) {
    lengths.push_back(std::min(kSteps, std::ssize(history) - earlier - later));
    items.insert(items.end(), history.end() - later - lengths.back(), history.end() - later);
  }
  return {ls::Tensor::FromVector(items), ls::Tensor::FromVector(lengths)};
}

// For each user, the last item and then kNegatives others at random.
ls::Tensor Candidates(const Lists& histories, int64_t items) {
  std::mt19937 random(1);
  std::vector<int64_t> all;
  for (const std::vector<int64_t>& history : histories) {
    all.push_back(history.back());
    while (all.size() % (kNegatives + 1) != 0) {
      const auto item = static_cast<int64_t>(1 + random() % items);
      if (std::ranges::count(history, item) == 0) all.push_back(item);
    }
  }
  return ls::Tensor::FromVector(all, {std::ssize(histories), kNegatives + 1});
}

int main(int argc, char** argv) {
  return ls::Main([&](const ls::World& world) {
    std::ifstream file(argc == 2 ? argv[1] : "");
    Lists histories;
    int64_t count = 0;
    for (int64_t user = 0, item = 0, before = -1; file >> user >> item; before = user) {
      if (user != before) histories.emplace_back();
      histories.back().push_back(item);
      count = std::max(count, item);
    }
    std::erase_if(histories, [](const auto& history) { return history.size() < 3; });
    if (!file.eof() || histories.empty() || count <= kNegatives)
      throw ls::BadInput("name a file with lines of a user and an item, and over 100 items");

    const ls::Module model({.device = world.device()});
    const ls::Tensor items = model.Normal("items.weight", {count + 1, kWidth}, 0.02);
    const ls::PositionEmbedding positions(model.Child("positions"), kSteps, kWidth);
    const ls::TransformerLayerOptions block{.width = kWidth,
                                            .feed_forward = kWidth,
                                            .causal = true,
                                            .norm_first = true,
                                            .dropout = 0.5};
    const ls::TransformerEncoderLayer first(model.Child("first"), block);
    const ls::TransformerEncoderLayer second(model.Child("second"), block);
    const ls::LayerNorm norm(model.Child("norm"), kWidth);
    const auto states = [&](const ls::Batch& batch) {
      const ls::Ragged x = positions(batch.sequences().With(Lookup(items, batch.inputs)));
      const ls::Noise& noise = batch.noise;
      return norm(second(first(Dropout(x, 0.5, noise), noise.Fork(1)), noise.Fork(2)));
    };

    // Each user's last item is held out. Unlike the paper, the loss is a softmax over all items.
    const ls::SequenceDataset train(Recent(histories, 0, 2), Recent(histories, 1, 1));
    const auto losses = [&](const ls::Batch& batch) {
      return LinearCrossEntropy(states(batch).values(), items, {}, batch.labels);
    };
    Train(world, model, train, losses,
          {.optimizer = {.learning_rate = 0.003}, .batch_size = 128, .epochs = 8, .replay = true});

    const ls::SequenceDataset test(Recent(histories, 0, 1), Candidates(histories, count));
    const ls::Tensor hits = Predict(world, test, [&](const ls::Batch& batch) {
      const ls::Tensor last = (CumSum(batch.lengths, 0) - 1).To(world.device());
      const ls::Tensor users = Unsqueeze(TakeRows(states(batch).values(), last), 1);
      const ls::Tensor scores = Sum(Lookup(items, batch.labels) * users, 2);
      return Sum(scores >= Slice(scores, 1, 0, 1), 1) <= 10;
    });
    world.Print(absl::StrCat(R"({"hit_at_10":)", Mean(hits).item(), "}"));
  });
}
