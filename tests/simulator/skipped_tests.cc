// Skips, by name, the tests that need what the simulated device does not have.

#include <fnmatch.h>

#include <string>

#include "gtest/gtest.h"

namespace lockstep::simulator {
namespace {

struct Skipped {
  const char* pattern;
  const char* needs;
};

constexpr Skipped kSkipped[] = {
    {"Conv/OperatorTest.*/Convolve*", "cuDNN"},
    {"ConvolveTest.@(StridedPointwiseFilters|TheLibraryAgrees)*", "cuDNN"},
    // The Replays tests of cuDNN and cuSPARSE still run: they refuse capture before calling the
    // library.
    {"Cudnn/OperatorTest.!(Replays*)", "cuDNN"},
    {"Cells/RecurrentTest.*/*WithCudnn", "cuDNN"},
    {"LstmTest.Cudnns*", "cuDNN"},
    {"ReplayTest.Images*", "cuDNN"},
    {"ImageTest.!(BadFiles*)", "cuDNN"},
    {"TrainedModelTest.OnlyModelsOfPlainNumbersTakeTensors", "cuDNN"},
    {"@(FirstReleaseTest.*|InitTest.EveryKindsJob*|TextCommandTest.EveryCellAndPooling*)", "cuDNN"},
    {"CommandTest.TheCompletionExample*", "cuSOLVER"},
    {"CommandTest.ThePrunedExample*", "cuSPARSE"},
    {"SvdTest.!(EmptyShapesWork|AMatrixThatIsNotFiniteIsNamed)", "cuSOLVER"},
    {"ReplayTest.AnSvdRunsEagerly", "cuSOLVER"},
    {"Sparse/OperatorTest.!(Replays*)/@(CsrTimesColumn|CsrTimesMatrix|MatrixUsedTwice)",
     "cuSPARSE"},
    {"AffineTest.ACsrWeight*", "cuSPARSE"},
    {"MatMulTest.ACsrMatrixTakesAVector*", "cuSPARSE"},
    {"CsrPropertyTest.Products*", "cuSPARSE"},
    {"CsrTest.@(AgreesWithSciPy|ProductsOfLongRows)*", "cuSPARSE"},
    {"CsrParameterTest.@(EveryOptimizer|IsSaved)*", "cuSPARSE"},
    {"PluginTest.ACudaKernel*", "the machine code of nvcc"},
};

class Skipper final : public testing::EmptyTestEventListener {
  void OnTestStart(const testing::TestInfo& test) override {
    const std::string name = std::string(test.test_suite_name()) + "." + test.name();
    for (const auto [pattern, needs] : kSkipped) {
      if (fnmatch(pattern, name.c_str(), FNM_EXTMATCH) == 0)
        GTEST_SKIP() << "it needs " << needs << ", which is not simulated";
    }
  }
};

[[gnu::constructor]] void AddSkipper() {
  testing::UnitTest::GetInstance()->listeners().Append(new Skipper);
}

}  // namespace
}  // namespace lockstep::simulator
