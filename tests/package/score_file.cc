// score_file MODEL_DIR FILE: prints the probability for each row.

#include <iostream>

#include "runtime/lockstep.h"

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  for (const lockstep::Prediction& row : lockstep::TrainedModel(argv[1]).Predict(argv[2]))
    std::cout << row.probability.value_or(0) << '\n';
}
