#include "comm/group/plain_collectives.h"

namespace lockstep {

std::vector<std::string> AllGatherText(Communicator& communicator, std::string_view mine) {
  const auto words_for = [](int64_t bytes) { return (bytes + 7) / 8; };
  const Tensor words = Tensor::Zeros({words_for(std::ssize(mine))}, {DType::kInt64});
  mine.copy(reinterpret_cast<char*>(words.bytes()), mine.size());
  const std::vector<int64_t> sizes = AllGatherStructs<int64_t>(communicator, {std::ssize(mine)});
  const Tensor all = communicator.AllGather(words);

  std::vector<std::string> texts;
  const int64_t* next = all.data<int64_t>();
  for (const int64_t size : sizes) {
    texts.emplace_back(reinterpret_cast<const char*>(next), size);
    next += words_for(size);
  }
  return texts;
}

}  // namespace lockstep
