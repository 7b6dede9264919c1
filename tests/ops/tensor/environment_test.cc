#include "ops/base/environment.h"

#include <unistd.h>

#include <cstdlib>

#include "tests/support/support.h"

namespace lockstep {
namespace {

TEST(EnvironmentTest, SettingAVariableLeavesTheListThatOtherThreadsMayBeReading) {
  SetVariableBesideThreads("LOCKSTEP_TEST_SETTING", "first");
  char** const being_read = environ;
  std::vector<std::string> before;
  for (char** entry = being_read; *entry != nullptr; ++entry) before.emplace_back(*entry);

  SetVariableBesideThreads("LOCKSTEP_TEST_SETTING", "second");
  SetVariableBesideThreads("LOCKSTEP_TEST_SETTING_2", "other");
  EXPECT_STREQ(std::getenv("LOCKSTEP_TEST_SETTING"), "second");
  EXPECT_STREQ(std::getenv("LOCKSTEP_TEST_SETTING_2"), "other");
  EXPECT_THAT(std::vector<std::string>(being_read, being_read + before.size()), before);
  EXPECT_EQ(being_read[before.size()], nullptr);
  EXPECT_EQ(environ[before.size() + 1], nullptr);
}

}  // namespace
}  // namespace lockstep
