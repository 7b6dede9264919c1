#include <cmath>
#include <numeric>

#include "tests/support/operator_cases.h"

namespace lockstep {
namespace {

using testing::HasSubstr;

constexpr InputForm kDense = InputForm::kDense;
constexpr InputForm kLengths = InputForm::kLengths;

OperatorCase RaggedCase(const std::string& name, int64_t key_heads, bool causal) {
  const auto apply = [=](const Inputs& in) {
    return Attention({in[0], in[3]}, {in[1], in[4]}, {in[2], in[4]},
                     {.heads = 4, .key_heads = key_heads, .causal = causal})
        .values();
  };
  return {name, kCapturable, apply, {kDense, kDense, kDense, kLengths, kLengths}};
}

LOCKSTEP_OPERATOR_CASES(
    Attention, RaggedCase("Attention", 4, false), RaggedCase("CausalGroupedAttention", 2, true),
    RaggedCase("CrossAttention", 1, false), RaggedCase("CausalCrossAttention", 4, true),
    {"SelfAttention",
     kCapturable,
     [](const Inputs& in) {
       return SelfAttention({in[0], in[1]}, {.heads = 2, .key_heads = 1, .causal = true}).values();
     },
     {kDense, kLengths}},
    {"DenseAttention", kCapturable,
     [](const Inputs& in) { return Attention(in[0], in[1], in[2], {.heads = 2, .scale = 0.3}); }},
    {"Rotary",
     kCapturable,
     [](const Inputs& in) {
       return Rotary(Ragged(in[0], in[1]), {.heads = 2, .base = 100}).values();
     },
     {kDense, kLengths}},
    {"DenseRotary", kCapturable, [](const Inputs& in) {
       return Rotary(in[0], {.heads = 2, .base = 100, .first_position = 1000});
     }});

Ragged RandomSequences(uint64_t seed, const std::vector<int64_t>& lengths, int64_t columns,
                       DType dtype, double deviation = 1) {
  const Tensor values = RandomNormal(
      RandomKey(seed), {std::reduce(lengths.begin(), lengths.end()), columns}, 0, deviation);
  return {Cast(values, dtype).To(TestDevice()).RequireGradient(), Tensor::FromVector(lengths)};
}

// Attention for one head of one sequence, with all of its scores in memory.
Tensor PlainAttention(const Tensor& queries, const Tensor& keys, const Tensor& values,
                      bool causal) {
  const TensorOptions numbers{DType::kInt64, TestDevice()};
  const int64_t ahead = causal ? keys.size(0) - queries.size(0) : keys.size(0);
  const Tensor sees =
      Arange(keys.size(0), numbers) <= Unsqueeze(Arange(queries.size(0), numbers), 1) + ahead;
  const Tensor scores = MatMul(queries, Transpose(keys)) / std::sqrt(queries.size(1));
  return MatMul(Where(sees, Softmax(Where(sees, scores, -1e30)), 0), values);
}

// The result of `attend`, and the gradients of its weighted sum, as one vector.
template <typename Attend>
Tensor ResultAndGradients(const std::vector<Ragged>& operands, const Attend& attend) {
  Tape tape;
  const Tensor result = attend(operands[0], operands[1], operands[2]);
  tape.Backward(
      result *
      Cast(RandomNormal(RandomKey(9), result.shape(), 0, 1), result.dtype()).To(TestDevice()));
  std::vector<Tensor> parts = {Reshape(result.Detach(), {-1})};
  for (const Ragged& operand : operands) {
    parts.push_back(Reshape(operand.values().gradient(), {-1}));
    operand.values().ClearGradient();
  }
  return Cast(Concatenate(parts), DType::kFloat64);
}

// Sequences that span several blocks and tiles, with two heads of queries for one of keys.
std::vector<Ragged> LongOperands(int64_t width, DType dtype, double deviation = 1) {
  return {RandomSequences(1, {70, 0, 33, 40}, 2 * width, dtype, deviation),
          RandomSequences(2, {101, 3, 33, 5}, width, dtype, deviation),
          RandomSequences(3, {101, 3, 33, 5}, width, dtype)};
}

auto AttendingWith(const AttentionOptions& options) {
  return [=](const Ragged& queries, const Ragged& keys, const Ragged& values) {
    return Attention(queries, keys, values, options).values();
  };
}

TEST(AttentionTest, LongSequencesGiveWhatAllScoresInMemoryDo) {
  for (const auto& [width, causal] : {std::pair<int64_t, bool>(5, true), {20, false}}) {
    const auto plain = [&](const Ragged& queries, const Ragged& keys, const Ragged& values) {
      std::vector<Tensor> rows;
      for (const int i : {0, 2, 3}) {
        const auto of = [&](const Ragged& x) {
          return Slice(x.values(), 0, x.starts()[i], x.starts()[i + 1]);
        };
        std::vector<Tensor> heads = Split(of(queries), width, 1);
        for (Tensor& head : heads) head = PlainAttention(head, of(keys), of(values), causal);
        rows.push_back(Concatenate(heads, 1));
      }
      return Concatenate(rows);
    };
    const Tensor expected = ResultAndGradients(LongOperands(width, DType::kFloat64), plain);
    const auto gap = [&](DType dtype) {
      return LargestDifference(
          ResultAndGradients(LongOperands(width, dtype), AttendingWith({2, 1, causal})), expected);
    };
    EXPECT_LT(gap(DType::kFloat64), 1e-12);
    ForEachCpuSetting([&] { EXPECT_LT(gap(DType::kFloat32), 3e-5); });
  }
}

TEST(AttentionTest, HugeScoresStayFiniteAndNanStaysInItsSequence) {
  const Tensor huge =
      ResultAndGradients(LongOperands(4, DType::kFloat32, 1e3), AttendingWith({2, 1, true}));
  EXPECT_TRUE(std::isfinite(Sum(huge).item()));
  const Ragged x(Floats({1, NAN, 3, 4}, {4, 1}), Ids({2, 2}));
  const std::vector<double> result = Values(Attention(x, x, x).values());
  EXPECT_TRUE(std::isnan(result[0]));
  EXPECT_NEAR(result[3], 4 - 1 / (1 + std::exp(4.0)), 1e-6);
}

// On a CPU the two types run different kernels.
TEST(AttentionTest, BothTypesDropTheSameWeightsAndTheGradientFollows) {
  const AttentionOptions options{.heads = 2,
                                 .key_heads = 1,
                                 .causal = true,
                                 .dropout = 0.3,
                                 .noise = {RandomKey(5), Ids({7, 8, 9, 10})}};
  const Tensor exact = ResultAndGradients(LongOperands(4, DType::kFloat64), AttendingWith(options));
  ForEachCpuSetting([&] {
    EXPECT_LT(
        LargestDifference(
            ResultAndGradients(LongOperands(4, DType::kFloat32), AttendingWith(options)), exact),
        3e-5);
  });
  const Ragged joined = RandomSequences(1, {3, 0, 1, 5}, 4, DType::kFloat64);
  const auto attend = [&](const Inputs& in) {
    return SelfAttention(joined.With(in[0]), options).values();
  };
  EXPECT_LT(FiniteDifferenceGap(attend, {joined.values()}, ScalarLike(joined.values(), 1)), 1e-6);
}

TEST(AttentionTest, ASequenceKeepsItsDropoutMaskInAnyBatchAndDropsAtTheRate) {
  // With equal scores and values of 1, a result is the share of weights kept, over 1 - rate.
  const auto kept = [](const std::vector<int64_t>& lengths, const std::vector<int64_t>& positions) {
    const Ragged ones(
        Tensor::Full({std::reduce(lengths.begin(), lengths.end()), 2}, 1, {.device = TestDevice()}),
        Ids(lengths));
    return Attention(ones, ones, ones,
                     {.heads = 2, .dropout = 0.25, .noise = {RandomKey(3), Ids(positions)}})
        .values();
  };
  const Tensor alone = kept({50}, {9});
  const Tensor among_others = kept({50, 0, 50}, {4, 5, 9});
  EXPECT_TRUE(SameBits(alone, Slice(among_others, 0, 50, 100)));
  EXPECT_FALSE(SameBits(alone, Slice(among_others, 0, 0, 50)));
  EXPECT_FALSE(SameBits(Slice(alone, 1, 0, 1), Slice(alone, 1, 1, 2)));
  EXPECT_NEAR(Mean(among_others).item(), 1, 0.02);
  EXPECT_NEAR(Mean(Square(among_others - 1)).item(), 0.25 / 0.75 / 50, 0.002);
}

TEST(AttentionTest, ABatchWithNoTokenOrNoSequenceWorks) {
  for (const std::vector<int64_t>& lengths : {std::vector<int64_t>{0, 0}, {}}) {
    const Ragged x = RandomSequences(1, lengths, 4, DType::kFloat32);
    Tape tape;
    tape.Backward(Attention(Rotary(x), x, x, {.heads = 2}).values());
    EXPECT_EQ(x.values().gradient().shape(), Shape({0, 4}));
  }
}

TEST(AttentionTest, BadShapesAreNamed) {
  const Ragged x = RandomSequences(1, {2, 1}, 6, DType::kFloat32);
  const auto error = [&](const Ragged& keys, const Ragged& values,
                         const AttentionOptions& options) {
    return ErrorOf([&] { Attention(x, keys, values, options); });
  };
  EXPECT_THAT(error(x, x, {.heads = 4}), HasSubstr("[3, 6] is not [tokens, 4 x head width]"));
  EXPECT_THAT(error(x, x, {.heads = 3, .key_heads = 2}), HasSubstr("a multiple of key_heads"));
  EXPECT_THAT(error(x, x, {.heads = 2, .key_heads = 1}), HasSubstr("for the queries' width of 3"));
  EXPECT_THAT(error(x, {x.values(), Ids({1, 2})}, {}), HasSubstr("of the same lengths"));
  const Ragged one(x.values(), Ids({3}));
  EXPECT_THAT(error(one, one, {}), HasSubstr("2 sequences of queries and 1 of keys"));
  EXPECT_THAT(error(x, x, {.dropout = 1}), HasSubstr("must be in [0, 1)"));
  EXPECT_THAT(ErrorOf([&] { Rotary(x, {.heads = 2}); }), HasSubstr("an even head width"));
}

}  // namespace
}  // namespace lockstep
