#include <sys/resource.h>

#include <csignal>

#include "tests/support/support.h"

namespace lockstep {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

class SafetensorsTest : public testing::Test {
 protected:
  std::string ErrorFor(const std::string& contents) {
    return ErrorOf([&] { LoadTensors(folder_.Write("w.safetensors", contents)); });
  }

  static std::string FileWith(const std::string& header) {
    const uint64_t length = header.size();
    return std::string(reinterpret_cast<const char*>(&length), 8) + header + std::string(8, '\0');
  }

  ScratchFolder folder_;
  std::filesystem::path path_ = folder_.path() / "w.safetensors";
};

TEST_F(SafetensorsTest, KeepsEveryBitTypeAndShape) {
  const std::vector<NamedTensor> saved = {
      {"a \"quoted\" naïve name", Ids({-1, int64_t{1} << 60})},
      {"empty", Floats({}, {0, 3})},
      {"large", RandomNormal(RandomKey(1), {1100, 1000}, 0, 1, {.device = TestDevice()})},
      {"scalar", Tensor::Full({}, 0.1, {DType::kFloat64})}};
  SaveTensors(path_, saved);
  const std::vector<NamedTensor> loaded = LoadTensors(path_);
  ASSERT_EQ(loaded.size(), saved.size());
  for (size_t i = 0; i < saved.size(); ++i) {
    EXPECT_EQ(loaded[i].name, saved[i].name);
    EXPECT_TRUE(SameBits(loaded[i].tensor, saved[i].tensor)) << saved[i].name;
  }
}

TEST_F(SafetensorsTest, LoadsWeightsOnlyIfAllOfThemFit) {
  const Module model({.device = TestDevice()});
  const Tensor a = model.Zeros("a", {2});
  model.Zeros("b", {1});
  const auto load = [&](const std::vector<NamedTensor>& tensors) {
    SaveTensors(path_, tensors);
    return ErrorOf([&] { LoadWeights(path_, model); });
  };
  const Tensor two = Tensor::FromVector<double>({1, 2});
  EXPECT_THAT(load({{"a", two}}), HasSubstr("needs \"b\""));
  EXPECT_THAT(load({{"a", two}, {"b", two}}),
              HasSubstr("\"b\" has shape [2], and the model's settings make it [1]"));
  EXPECT_THAT(load({{"a", two}, {"b", Floats({3})}, {"c", two}}), HasSubstr("has \"c\""));
  EXPECT_THAT(Values(a), ElementsAre(0, 0));
  EXPECT_EQ(load({{"a", two}, {"b", Floats({3})}}), "no error");
  EXPECT_THAT(Values(a), ElementsAre(1, 2));
}

TEST_F(SafetensorsTest, RefusesEveryTruncation) {
  SaveTensors(path_, {{"w", Floats({1, 2, 3})}});
  const std::string whole = folder_.Read("w.safetensors");
  for (size_t size = 0; size < whole.size(); ++size) {
    EXPECT_THAT(ErrorFor(whole.substr(0, size)),
                AllOf(HasSubstr("w.safetensors: "), HasSubstr("cut off")))
        << size;
  }
}

TEST_F(SafetensorsTest, RefusesHeadersThatDoNotDescribeTheFile) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {R"({"w":{"dtype":"F32","shape":[2],"data_offsets":[0,8]}})", "no error"},
      {R"({"w":{"dtype":"F32","shape":[1000000000000],"data_offsets":[0,8]}})",
       "do not fit its shape"},
      {R"({"w":{"dtype":"F32","shape":[-2],"data_offsets":[0,8]}})", "negative size"},
      {R"({"w":{"dtype":"F32","shape":[2],"data_offsets":[-4,4]}})", "outside"},
      {R"({"w":{"dtype":"F24","shape":[4],"data_offsets":[0,8]}})", "unknown type F24"},
      {R"({"w":{"dtype":"C64","shape":[1],"data_offsets":[0,8]}})", "has type C64"},
      {R"({"w":{"dtype":"U8","shape":[2305843009213693960],"data_offsets":[0,8]}})",
       "do not fit its shape"},
      {R"({"w":{"dtype":"F32","shape":[1],"data_offsets":[0,4]}})", "belong to no tensor"},
      {R"({"v":{"dtype":"F32","shape":[2],"data_offsets":[0,8]},
           "w":{"dtype":"F32","shape":[1],"data_offsets":[4,8]}})",
       "overlap"},
      {R"({"w":{"dtype":"F32"}})", "header is damaged"},
      {"[1]", "header is damaged"},
      {"{", "header is damaged"}};
  for (const auto& [header, cause] : cases)
    EXPECT_THAT(ErrorFor(FileWith(header)), HasSubstr(cause));
}

TEST_F(SafetensorsTest, AFullDiskLeavesTheOldFileWhole) {
  SaveTensors(path_, {{"old", Floats({1})}});
  rlimit original{};
  getrlimit(RLIMIT_FSIZE, &original);
  const rlimit small{4096, original.rlim_max};
  std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &small);
  const std::string error =
      ErrorOf([&] { SaveTensors(path_, {{"new", Tensor::Zeros({100'000})}}); });
  setrlimit(RLIMIT_FSIZE, &original);

  EXPECT_THAT(error, HasSubstr("w.safetensors: cannot write"));
  EXPECT_EQ(LoadTensors(path_).at(0).name, "old");
  EXPECT_EQ(std::ranges::distance(std::filesystem::directory_iterator(folder_.path())), 1);
}

}  // namespace
}  // namespace lockstep
