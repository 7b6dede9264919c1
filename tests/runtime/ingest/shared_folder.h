#ifndef LOCKSTEP_TESTS_RUNTIME_INGEST_SHARED_FOLDER_H_
#define LOCKSTEP_TESTS_RUNTIME_INGEST_SHARED_FOLDER_H_

#include <filesystem>
#include <string>

#include "comm/group/plain_collectives.h"
#include "tests/support/support.h"

namespace lockstep {

// A fixture in which all ranks use rank 0's scratch folder.
class SharedFolderTest : public testing::Test {
 protected:
  ~SharedFolderTest() override { TestWorld().communicator().Barrier(); }

  std::filesystem::path Write(const std::string& name, const std::string& contents) const {
    TestWorld().communicator().Barrier();
    if (Rank() == 0) own_.Write(name, contents);
    TestWorld().communicator().Barrier();
    return folder_ / name;
  }

  ScratchFolder own_;
  const std::filesystem::path folder_ =
      BroadcastText(TestWorld().communicator(), own_.path().string());
};

}  // namespace lockstep

#endif  // LOCKSTEP_TESTS_RUNTIME_INGEST_SHARED_FOLDER_H_
