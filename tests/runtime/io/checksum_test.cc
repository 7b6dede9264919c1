#include "runtime/io/checksum.h"

#include "tests/support/support.h"

namespace lockstep {
namespace {

TEST(ChecksumTest, IsCrc32cInAnyPiecesOnEveryProcessor) {
  ForEachCpuSetting([] {
    EXPECT_EQ(Checksum().Add("123456789").value(), 0xE3069283);
    EXPECT_EQ(Checksum().Add("1").Add("23456789").value(), 0xE3069283);
  });
}

}  // namespace
}  // namespace lockstep
