#include "runtime/ingest/libsvm/libsvm.h"

#include "ops/sparse/sparse.h"
#include "tests/fuzz/harness.h"

namespace lockstep {

void Fuzz(std::string_view input) {
  const std::filesystem::path file = WriteInput("rows", input);
  int64_t skipped = 0;
  for (const LibSvmOptions& options :
       {LibSvmOptions(), {.features = 50, .skipped_entries = &skipped, .ignore_labels = true}}) {
    Tensor rows;
    if (!Attempt([&] { rows = ReadLibSvm({file}, options).inputs(); }).empty()) continue;
    // This checks the structure, which the reader builds on trust.
    Require(Attempt([&] { CsrMatrix(rows.shape(), PartsOfCsr(rows)); }).empty());
  }
}

}  // namespace lockstep
