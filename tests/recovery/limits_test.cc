// A host that is short of something says what, and how to get more.

#include "tests/recovery/recovery.h"

namespace lockstep {
namespace {

class LimitsTest : public RecoveryTest {
 protected:
  void ExpectFailureAfter(const std::string& set_up, const Words& arguments,
                          const std::string& message, const Words& prefix = {}) const {
    const Finished finished = Wait(Start(
        prefix +
        Words{"env", "-u", "OMPI_MCA_btl_sm_backing_directory", "bash", "-c",
              "(" + set_up + "; exec \"$@\") 2>&1 | cat; exit ${PIPESTATUS[0]}", "-", Binary()} +
        arguments));
    EXPECT_EQ(finished.status, 1) << set_up;
    EXPECT_THAT(finished.out, testing::ContainsRegex("lockstep: [^\n]*" + message)) << set_up;
  }
};

TEST_F(LimitsTest, AFullOrSmallDevShmIsNamedWithTheRemedy) {
  const Words own_mounts = {"unshare", "--map-root-user", "--mount"};
  const std::string small = "mount -t tmpfs -o size=8m none /dev/shm";
  if (Wait(Start(own_mounts + Words{"sh", "-c", small})).status != 0)
    GTEST_SKIP() << "this machine does not let a user mount a small disk";
  ExpectFailureAfter(small, TrainWith(2), "/dev/shm has [0-9]+ KiB free.*--shm-size", own_mounts);
  ExpectFailureAfter(small + "; head -c 8M /dev/zero >/dev/shm/all", {"--version"},
                     "/dev/shm is full.*--shm-size", own_mounts);
}

TEST_F(LimitsTest, ALowLimitOnFilesIsNamedWithTheRemedy) {
  for (const char* limit : {"ulimit -f 0", "ulimit -f 100"}) {
    for (const int ranks : {1, 2})
      ExpectFailureAfter(limit,
                         TrainWith(ranks, {"model.features=100000", "train.tables=replicated"}),
                         "raise `ulimit -f`");
  }
}

TEST_F(LimitsTest, AnEmptyMarkOfOpenMpIsNeitherFatalNorLeftBehind) {
  const auto mark_of = [](const absl::AlphaNum& process) {
    return absl::StrCat("/dev/shm/__KMP_REGISTERED_LIB_", process, "_", getuid());
  };
  const auto start_after = [&](const std::string& set_up) {
    return Start({"bash", "-c", set_up + "; exec \"$0\" --version >/dev/null", Binary()});
  };
  EXPECT_EQ(Wait(start_after(": >" + mark_of("${$}"))).status, 0);
  const pid_t limited = start_after("rm -f " + mark_of("${$}") + "; ulimit -f 0");
  EXPECT_EQ(Wait(limited).status, 0);
  EXPECT_FALSE(std::filesystem::exists(mark_of(limited)));
}

TEST_F(LimitsTest, ALowLimitOnAddressesIsNamedWithTheRemedy) {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
  GTEST_SKIP() << "a sanitizer reserves terabytes";
#endif
  if (std::getenv("LOCKSTEP_TEST_DEVICE") != nullptr) GTEST_SKIP() << "CUDA reserves gigabytes";
  // The libraries load under the first limit, and under the second only the model is too large.
  for (const int ranks : {1, 2}) {
    for (const char* limit : {"ulimit -v 1500000", "ulimit -v 3000000"}) {
      ExpectFailureAfter(absl::StrCat("export OMP_NUM_THREADS=1; ", limit),
                         TrainWith(ranks, {"model.features=200000000", "train.tables=replicated"}),
                         "raise `ulimit -v`");
    }
  }
  ExpectFailureAfter("export OMP_NUM_THREADS=1; ulimit -v 250000", TrainWith(1),
                     "raise `ulimit -v`");
}

}  // namespace
}  // namespace lockstep
