#ifndef LOCKSTEP_TESTS_SUPPORT_SUPPORT_H_
#define LOCKSTEP_TESTS_SUPPORT_SUPPORT_H_

#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "comm/gradients/parameter.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "runtime/lockstep.h"

namespace lockstep {

// The ranks that run this binary. Their device is the CPU, or with LOCKSTEP_TEST_DEVICE=cuda a GPU,
// over NCCL unless LOCKSTEP_TEST_BACKEND=mpi. Asking for a GPU that is absent fails the binary.
const World& TestWorld();
inline Device TestDevice() { return TestWorld().device(); }
inline int Rank() { return TestWorld().rank(); }
inline int Ranks() { return TestWorld().size(); }

// A world of this process alone, on the same device.
const World& LoneWorld();

// Makes a float32 tensor on the test device. The default shape is a vector.
Tensor Floats(const std::vector<float>& values);
Tensor Floats(const std::vector<float>& values, const Shape& shape);
Tensor Ids(const std::vector<int64_t>& values);

// The elements of a tensor of any storage and type, in row-major order.
std::vector<double> Values(const Tensor& tensor);
// The largest difference between two tensors' elements, or NaN if either holds a NaN.
double LargestDifference(const Tensor& a, const Tensor& b);
bool SameBits(const Tensor& a, const Tensor& b);

// The parameters of these leaves, for a reducer or an optimizer.
std::vector<Parameter> AsParameters(const std::vector<Tensor>& leaves);

// The message of the Error that `action` throws, or "no error".
std::string ErrorOf(const std::function<void()>& action);

// Calls `check` with each instruction set that this processor runs and with 1 and 3 threads; or
// just once, for a GPU.
void ForEachCpuSetting(const std::function<void()>& check);

std::map<std::string, Tensor> TensorsByName(const std::filesystem::path& file);
// tests/golden/<name>.safetensors.
const std::map<std::string, Tensor>& Golden(const std::string& name);

// A fixture for tests of what only a GPU does, which are skipped on the CPU.
class GpuTest : public testing::Test {
 protected:
  void SetUp() override {
    if (TestDevice() != Device::kCuda) GTEST_SKIP() << "needs a GPU, real or simulated";
  }
};

// An empty folder of this process's own, removed with the object.
class ScratchFolder {
 public:
  ScratchFolder();
  ~ScratchFolder() { std::filesystem::remove_all(path_); }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path Write(const std::string& name, const std::string& contents) const;
  std::string Read(const std::string& name) const;

 private:
  std::filesystem::path path_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_TESTS_SUPPORT_SUPPORT_H_
