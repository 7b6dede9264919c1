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

std::string BroadcastText(Communicator& communicator, std::string_view mine) {
  const Tensor size = Tensor::FromVector<int64_t>({std::ssize(mine)});
  communicator.Broadcast(size);
  const int64_t bytes = *size.data<int64_t>();
  const Tensor words = Tensor::Zeros({(bytes + 7) / 8}, {DType::kInt64});
  char* const text = reinterpret_cast<char*>(words.bytes());
  if (communicator.rank() == 0) mine.copy(text, bytes);
  if (bytes > 0) communicator.Broadcast(words);
  return {text, text + bytes};
}

bool IsTrueOnAnyRank(Communicator& communicator, bool mine) {
  const Tensor count = Tensor::FromVector<int64_t>({mine ? 1 : 0});
  communicator.AllReduce(count);
  return *count.data<int64_t>() > 0;
}

}  // namespace lockstep
