#include <cstdlib>
#include <string_view>

#include "tests/support/support.h"

namespace lockstep {
namespace {

const World* test_world = nullptr;
const World* lone_world = nullptr;

bool EnvironmentSays(const char* name, std::string_view value) {
  const char* const text = std::getenv(name);
  return text != nullptr && text == value;
}

}  // namespace

const World& TestWorld() { return *test_world; }

const World& LoneWorld() { return *lone_world; }

}  // namespace lockstep

int main(int argc, char** argv) {
  using lockstep::Device;
  lockstep::WorldOptions options{.device = lockstep::EnvironmentSays("LOCKSTEP_TEST_DEVICE", "cuda")
                                               ? Device::kCuda
                                               : Device::kCpu};
  if (lockstep::EnvironmentSays("LOCKSTEP_TEST_BACKEND", "mpi"))
    options.backend = lockstep::CollectiveBackend::kMpi;

  return lockstep::Main(
      [&](const lockstep::World& world) {
        lockstep::Communicator alone;
        const lockstep::World lone(alone, options);
        lockstep::test_world = &world;
        lockstep::lone_world = &lone;
        // The other ranks report only their failures.
        if (world.rank() > 0) {
          GTEST_FLAG_SET(brief, true);
          unsetenv("TEST_PREMATURE_EXIT_FILE");
        }
        testing::InitGoogleMock(&argc, argv);
        if (RUN_ALL_TESTS() != 0) throw lockstep::Failure("tests failed");
      },
      options);
}
