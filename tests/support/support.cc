#include "tests/support/support.h"

#include <omp.h>
#include <unistd.h>

#include <cmath>
#include <cstring>
#include <fstream>
#include <sstream>

#include "absl/cleanup/cleanup.h"
#include "ops/device/cpu_target.h"

namespace lockstep {

Tensor Floats(const std::vector<float>& values) { return Floats(values, {std::ssize(values)}); }

Tensor Floats(const std::vector<float>& values, const Shape& shape) {
  return Tensor::FromVector(values, shape).To(TestDevice());
}

Tensor Ids(const std::vector<int64_t>& values) {
  return Tensor::FromVector(values).To(TestDevice());
}

std::vector<double> Values(const Tensor& tensor) {
  return Cast(ToDense(tensor.Detach()), DType::kFloat64).ToVector<double>();
}

double LargestDifference(const Tensor& a, const Tensor& b) {
  if (a.shape() != b.shape()) throw Failure("shapes ", a.shape(), " and ", b.shape(), " differ");
  const std::vector<double> first = Values(a);
  const std::vector<double> second = Values(b);
  double largest = 0;
  for (size_t i = 0; i < first.size(); ++i) {
    const double difference = std::abs(first[i] - second[i]);
    if (std::isnan(difference)) return difference;
    largest = std::max(largest, difference);
  }
  return largest;
}

bool SameBits(const Tensor& a, const Tensor& b) {
  const Tensor first = ToDense(a).To(Device::kCpu);
  const Tensor second = ToDense(b).To(Device::kCpu);
  return first.Describe() == second.Describe() &&
         (first.byte_size() == 0 ||
          std::memcmp(first.bytes(), second.bytes(), first.byte_size()) == 0);
}

std::vector<Parameter> AsParameters(const std::vector<Tensor>& leaves) {
  std::vector<Parameter> parameters;
  parameters.reserve(leaves.size());
  for (const Tensor& leaf : leaves) parameters.push_back(Parameter::Of("", leaf));
  return parameters;
}

std::string ErrorOf(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

void ForEachCpuSetting(const std::function<void()>& check) {
  if (TestDevice() != Device::kCpu) return check();
  const absl::Cleanup restore = [threads = omp_get_max_threads()] {
    omp_set_num_threads(threads);
    UseCpuTarget(BestCpuTarget());
  };
  for (int target = 0; target <= static_cast<int>(BestCpuTarget()); ++target) {
    for (const int threads : {1, 3}) {
      SCOPED_TRACE(absl::StrCat("instruction set ", target, ", ", threads, " threads"));
      UseCpuTarget(static_cast<CpuTarget>(target));
      omp_set_num_threads(threads);
      check();
    }
  }
}

std::map<std::string, Tensor> TensorsByName(const std::filesystem::path& file) {
  std::map<std::string, Tensor> tensors;
  for (const auto& [name, tensor] : LoadTensors(file)) tensors[name] = tensor;
  return tensors;
}

const std::map<std::string, Tensor>& Golden(const std::string& name) {
  static std::map<std::string, std::map<std::string, Tensor>> files;
  std::map<std::string, Tensor>& tensors = files[name];
  if (tensors.empty()) tensors = TensorsByName("tests/golden/" + name + ".safetensors");
  return tensors;
}

ScratchFolder::ScratchFolder() {
  std::string pattern = testing::TempDir() + "lockstep-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) throw Failure("cannot create ", pattern);
  path_ = pattern;
}

std::filesystem::path ScratchFolder::Write(const std::string& name,
                                           const std::string& contents) const {
  std::filesystem::create_directories((path_ / name).parent_path());
  std::ofstream(path_ / name, std::ios::binary) << contents;
  return path_ / name;
}

std::string ScratchFolder::Read(const std::string& name) const {
  const std::ifstream file(path_ / name, std::ios::binary);
  if (!file) throw Failure("cannot read ", name);
  std::ostringstream contents;
  contents << file.rdbuf();
  return contents.str();
}

}  // namespace lockstep
