#include <cmath>
#include <numeric>

#include "absl/strings/str_join.h"
#include "runtime/io/safetensors_file.h"
#include "tests/support/support.h"

namespace lockstep {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

// Its model has "embedding.weight" and "output.weight", of two elements each.
class PyTorchWeightsTest : public testing::Test {
 protected:
  struct Stored {
    std::string name;
    std::string type;
    std::string bytes;
    int64_t size = 2;
  };

  template <typename T>
  static std::string Bytes(const std::vector<T>& values) {
    return std::string(BytesOf(std::span(values)));
  }
  static Stored F32(const std::string& name, float first) {
    return {name, "F32", Bytes<float>({first, first + 1})};
  }

  std::filesystem::path Write(const std::vector<Stored>& tensors,
                              const std::string& metadata = "{}") const {
    std::string header = absl::StrCat(R"({"__metadata__":)", metadata);
    std::string data;
    for (const auto& [name, type, bytes, size] : tensors) {
      absl::StrAppend(&header, ",\"", name, R"(":{"dtype":")", type, R"(","shape":[)", size,
                      R"(],"data_offsets":[)", data.size(), ",", data.size() + bytes.size(), "]}");
      data += bytes;
    }
    header += "}";
    return folder_.Write("w.safetensors", Bytes<uint64_t>({header.size()}) + header + data);
  }

  // All of the model's values, or the error.
  std::string Load(const std::vector<Stored>& tensors, const std::string& metadata = "{}") const {
    for (const auto& [name, tensor] : model_.state()) tensor.CopyFrom(Floats({0, 0}));
    const std::string error = ErrorOf([&] { LoadWeights(Write(tensors, metadata), model_); });
    std::vector<std::string> values;
    for (const auto& [name, tensor] : model_.state())
      values.push_back(absl::StrJoin(Values(tensor), " "));
    return error == "no error" ? absl::StrJoin(values, "|") : error;
  }

  ScratchFolder folder_;
  const Module model_{{.device = TestDevice()}};
  const Tensor embedding_ = model_.Zeros("embedding.weight", {2});
  const Tensor output_ = model_.Zeros("output.weight", {2});
};

TEST_F(PyTorchWeightsTest, EveryFloat16AndBFloat16KeepsItsValue) {
  // Several times over, since a tensor is read in pieces.
  std::vector<uint16_t> codes(5 << 16);
  std::iota(codes.begin(), codes.end(), 0);
  for (const auto& [type, fraction_bits] : {std::pair("F16", 10), {"BF16", 7}}) {
    const Tensor loaded = LoadTensors(Write({{"w", type, Bytes(codes), 5 << 16}})).at(0).tensor;
    const float* const values = loaded.data<float>();
    const int top = (1 << (15 - fraction_bits)) - 1;
    for (size_t i = 0; i < codes.size(); ++i) {
      const int exponent = (codes[i] & 0x7FFF) >> fraction_bits;
      const double fraction = std::ldexp(codes[i] % (1 << fraction_bits), -fraction_bits);
      const double size = exponent == top ? (fraction == 0 ? INFINITY : NAN)
                          : exponent == 0 ? std::ldexp(fraction, 1 - top / 2)
                                          : std::ldexp(1 + fraction, exponent - top / 2);
      const auto expected = static_cast<float>(codes[i] >> 15 == 0 ? size : -size);
      ASSERT_TRUE(std::isnan(expected) ? std::isnan(values[i]) : values[i] == expected)
          << type << " " << codes[i];
    }
  }
  EXPECT_EQ(Load({{"embedding.weight", "BF16", Bytes<uint16_t>({0x3FC0, 0xC120})},
                  {"output.weight", "F16", Bytes<uint16_t>({0x3E00, 0xFBFF})}}),
            "1.5 -10|1.5 -65504");
}

TEST_F(PyTorchWeightsTest, IntegersOfEveryWidthKeepTheirValues) {
  const auto read = [&](const std::string& type, const std::string& bytes) {
    return Values(LoadTensors(Write({{"w", type, bytes}})).at(0).tensor);
  };
  EXPECT_THAT(read("BOOL", Bytes<uint8_t>({1, 0})), ElementsAre(1, 0));
  EXPECT_THAT(read("U8", Bytes<uint8_t>({255, 1})), ElementsAre(255, 1));
  EXPECT_THAT(read("I8", Bytes<int8_t>({-128, 1})), ElementsAre(-128, 1));
  EXPECT_THAT(read("U16", Bytes<uint16_t>({65535, 1})), ElementsAre(65535, 1));
  EXPECT_THAT(read("I16", Bytes<int16_t>({-300, 1})), ElementsAre(-300, 1));
  EXPECT_THAT(read("U32", Bytes<uint32_t>({4'000'000'000, 1})), ElementsAre(4e9, 1));
  EXPECT_THAT(read("U64", Bytes<uint64_t>({uint64_t{1} << 40, 1})), ElementsAre(0x1p40, 1));
  EXPECT_THAT(ErrorOf([&] { read("U64", Bytes<uint64_t>({uint64_t{1} << 63, 1})); }),
              HasSubstr("too large for int64"));
}

TEST_F(PyTorchWeightsTest, AMaskBesideTheWeightsIsNamedOrElseLoaded) {
  const std::vector<Stored> file = {F32("embedding.weight", 1),
                                    {"mask", "BOOL", Bytes<uint8_t>({0, 1})},
                                    F32("output.weight", 3)};
  EXPECT_EQ(Load(file), "1 2|3 4");
  EXPECT_THAT(LoadInto(Write(file), model_.state()), testing::Optional(HasSubstr("\"mask\"")));
  model_.Buffer("mask", Floats({5, 5}));
  EXPECT_EQ(Load(file), "1 2|3 4|0 1");
  EXPECT_EQ(LoadInto(Write(file), model_.state()), std::nullopt);
}

TEST_F(PyTorchWeightsTest, WrappersLeaveNoTraceInNames) {
  for (const std::string prefix :
       {"module.", "_orig_mod.", "module._orig_mod.", "_orig_mod.module.", "module.module."}) {
    EXPECT_EQ(Load({F32(prefix + "embedding.weight", 1), F32(prefix + "output.weight", 3)}),
              "1 2|3 4")
        << prefix;
  }
  EXPECT_EQ(Load({F32("embedding._orig_mod.weight", 1), F32("output.weight", 3)}), "1 2|3 4");
  EXPECT_THAT(Load({F32("module.embedding.weight", 1)}), HasSubstr("needs \"output.weight\""));
  EXPECT_THAT(
      Load({F32("embedding.weight", 1), F32("output.weight", 3), F32("module.output.weight", 5)}),
      HasSubstr("has \"module.output.weight\", which the model lacks"));
}

TEST_F(PyTorchWeightsTest, AChildNamedModuleIsNoWrapper) {
  model_.Zeros("module.output.weight", {2});
  for (const std::string prefix : {"", "module."}) {
    EXPECT_EQ(Load({F32(prefix + "embedding.weight", 1), F32(prefix + "output.weight", 3),
                    F32(prefix + "module.output.weight", 5)}),
              "1 2|3 4|5 6");
  }
}

TEST_F(PyTorchWeightsTest, TiedWeightsThatWereSavedOnceFillBothPlaces) {
  EXPECT_EQ(Load({F32("embedding.weight", 1)}, R"({"output.weight":"embedding.weight"})"),
            "1 2|1 2");
  EXPECT_EQ(Load({F32("module.head", 1), F32("module.output.weight", 3)},
                 R"({"format":"pt","module.embedding.weight":"module.head"})"),
            "1 2|3 4");
  EXPECT_THAT(Load({F32("embedding.weight", 1)}), HasSubstr("needs \"output.weight\""));
}

TEST_F(PyTorchWeightsTest, QuantizedWeightsAreRefusedBeforeAnyChanges) {
  for (const std::string type : {"I8", "F8_E4M3"}) {
    EXPECT_THAT(Load({F32("embedding.weight", 1), {"output.weight", type, "ab"}}),
                HasSubstr("\"output.weight\" has type " + type));
    EXPECT_THAT(Values(embedding_), ElementsAre(0, 0));
  }
}

}  // namespace
}  // namespace lockstep
