// Trains 20 steps, 5 to an epoch, into the folder "run". `faulty_job FAULT STEP` makes the last
// rank meet that fault in that step, once: a file in the current folder remembers it.
//
// Two others go on until there is a file "hurry". `faulty_job heavy MEGABYTES` takes 2 s a step,
// saves that much more, and prints its weights. `faulty_job validating` stays in its validation.

#include <unistd.h>

#include <chrono>
#include <cmath>
#include <csignal>
#include <fstream>
#include <sstream>
#include <thread>

#include "runtime/lockstep.h"

namespace lockstep {
namespace {

void Spin(std::chrono::seconds length) {
  const auto end = std::chrono::steady_clock::now() + length;
  while (std::chrono::steady_clock::now() < end) continue;
}

void Meet(const std::string& fault, const World& world, const Tensor& weight) {
  const std::map<std::string, int> signals = {{"term", SIGTERM},
                                              {"int", SIGINT},
                                              {"usr1", SIGUSR1},
                                              {"kill", SIGKILL},
                                              {"freeze", SIGSTOP}};
  if (signals.contains(fault)) raise(signals.at(fault));
  if (fault == "loop") Spin(std::chrono::hours(1));
  if (fault == "drift") weight.CopyFrom(weight.Detach() + 1);
  if (fault == "bad-input") throw BadInput("row 3 is bad");
  if (fault == "broadcast") world.communicator().Broadcast(Tensor::Zeros({5}));
}

void Run(const World& world, const std::string& fault, int64_t faulty_step) {
  const auto is = [&](const std::string& name) {
    return fault == name && world.rank() == world.size() - 1;
  };
  if (fault == "sizes") world.communicator().AllReduce(Tensor::Zeros({is(fault) ? 1001 : 1000}));
  if (is("slow")) {
    std::ofstream("loading") << "now";
    Spin(std::chrono::seconds(faulty_step));
  }

  const Tensor inputs = RandomNormal(RandomKey(is("data") ? 2 : 1), {60, 4}, 0, 1);
  const Module model({.device = world.device()});
  const Linear layer(model, 4, is("model") ? 2 : 1);
  const bool is_heavy = fault == "heavy";
  if (is_heavy) model.Buffer("ballast", Tensor::Zeros({1 + (faulty_step << 18)}));
  int64_t step = 0;
  const auto losses = [&](const Batch& batch) {
    // Only after the first step are all ranks training, with work that they could lose.
    if (is_heavy && step > 0 && !std::filesystem::exists("hurry")) {
      std::ofstream("met") << step;
      std::this_thread::sleep_for(std::chrono::seconds(2));
    }
    const bool is_due = ++step == faulty_step && is(fault) && !std::filesystem::exists("met");
    if (is_due) {
      std::ofstream("met") << step;
      Meet(fault, world, layer.weight);
    }
    return Square(layer(Dropout(batch.inputs, 0.2, batch.noise)) - 1) *
           (is_due && fault == "nan" ? NAN : 1);
  };
  const auto validate = [&] {
    if (is("slow") && step == 5) sleep(faulty_step);
    if (fault == "validating") {
      std::ofstream("met") << step;
      while (!std::filesystem::exists("hurry")) usleep(10'000);
      world.Print("validated");
      // Time for a launcher to find that nobody reads it.
      usleep(200'000);
    }
    world.communicator().Barrier();
    return Metrics();
  };
  Train(world, model, TensorDataset(inputs, {}), losses,
        {.optimizer = {.kind = OptimizerKind::kAdam, .learning_rate = is("job") ? 0.2 : 0.1},
         .batch_size = 12,
         .epochs = 4,
         .validate = validate,
         .output = "run",
         .log_every = 1,
         .checkpoint_every = is_heavy ? 0 : 4});
  if (!is_heavy) return;
  std::ostringstream weights;
  for (const float weight : layer.weight.Detach().ToVector<float>())
    weights << " " << std::hexfloat << weight;
  world.Print("weights" + weights.str());
}

}  // namespace
}  // namespace lockstep

int main(int argc, char** argv) {
  // Before Main, which starts MPI.
  const char* const rank = std::getenv("OMPI_COMM_WORLD_RANK");
  if (argv[1] == std::string("late") && rank == std::string("1")) pause();
  return lockstep::Main([&](const lockstep::World& world) {
    lockstep::Run(world, argv[1], argc > 2 ? std::stoi(argv[2]) : 0);
  });
}
