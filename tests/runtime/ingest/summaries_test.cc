#include <algorithm>
#include <cmath>
#include <random>

#include "runtime/ingest/schema/histogram.h"
#include "tests/support/support.h"

namespace lockstep {
namespace {

// Adds the items in a random order to some summaries, and merges those.
template <typename Summary, typename Item, typename Add>
Summary InRandomParts(std::vector<Item> items, int64_t limit, std::mt19937& random,
                      const Add& add) {
  std::ranges::shuffle(items, random);
  std::vector<Summary> parts(1 + random() % 5, Summary(limit));
  for (const Item& item : items) add(parts[random() % parts.size()], item);
  for (size_t i = 1; i < parts.size(); ++i) {
    ArchiveWriter writer;
    parts[i].Walk(writer);
    ArchiveReader reader{writer.bytes};
    Summary sent;
    sent.Walk(reader);
    parts[0].Merge(sent);
  }
  return parts[0];
}

TEST(SummariesTest, AHistogramIsBoundedAccurateAndTheSameInAnyOrder) {
  std::mt19937 random(1);
  for (const double offset : {0.0, -3.0, 1.7e9}) {
    std::vector<double> numbers(20'000);
    for (double& number : numbers) number = offset + std::normal_distribution<>()(random);
    const auto bins_of = [&] {
      return InRandomParts<Histogram>(numbers, 2048, random,
                                      [](Histogram& to, double x) { to.Add(x); })
          .Sorted();
    };
    const Bins bins = bins_of();
    EXPECT_LE(bins.size(), 2048);
    EXPECT_TRUE(std::ranges::equal(bins, bins_of(), [](const Bin& a, const Bin& b) {
      return a.least == b.least && a.most == b.most && a.count == b.count;
    }));
    std::ranges::sort(numbers);
    for (const size_t rank : {200, 10'000, 15'000})
      EXPECT_NEAR(QuantileOf(bins, static_cast<double>(rank) / 20'000), numbers[rank], 0.04);
    const Moments moments = MomentsOf(bins, -HUGE_VAL, HUGE_VAL);
    EXPECT_NEAR(moments.mean, offset, 0.03);
    EXPECT_NEAR(moments.deviation, 1, 0.03);
  }
}

TEST(SummariesTest, ValuesAreListedUpToTheLimitAndEstimatedPastIt) {
  std::mt19937 random(1);
  for (const int distinct : {4999, 5000, 5001, 40'000}) {
    // Every other value occurs three times, so a quarter of the occurrences are unique.
    Names values;
    for (int i = 0; i < distinct; ++i)
      values.insert(values.end(), 1 + 2 * (i % 2), absl::StrCat("v", i));
    const auto counts_of = [&] {
      return InRandomParts<ValueCounts>(
          values, 5000, random,
          [](ValueCounts& to, const std::string& text) { to.Add(CategoryNamed(text)); });
    };
    const ValueCounts counts = counts_of();
    EXPECT_EQ(counts.is_complete(), distinct <= 5000);
    EXPECT_EQ(counts.Sorted(), counts_of().Sorted());
    EXPECT_LE(counts.Sorted().size(), 5000);
    EXPECT_NEAR(counts.distinct(), distinct, counts.is_complete() ? 0 : 0.1 * distinct);
    EXPECT_NEAR(counts.UniqueShare(), 0.25, 0.03);
  }
}

}  // namespace
}  // namespace lockstep
