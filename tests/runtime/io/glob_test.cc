#include "runtime/io/glob.h"

#include "tests/support/support.h"

namespace lockstep {
namespace {

TEST(GlobTest, MatchesWholeNamesAndAStarCrossesDots) {
  EXPECT_TRUE(MatchesGlob("body.*", "body.0.weight"));
  EXPECT_TRUE(MatchesGlob("*.bias", "body.0.bias"));
  EXPECT_TRUE(MatchesGlob("body.[0-3].?ias", "body.2.bias"));
  EXPECT_FALSE(MatchesGlob("body.[0-3].?ias", "body.4.bias"));
  EXPECT_FALSE(MatchesGlob("body", "body.0.weight"));
  EXPECT_FALSE(MatchesGlob("body.0", "bodyx0"));
}

}  // namespace
}  // namespace lockstep
