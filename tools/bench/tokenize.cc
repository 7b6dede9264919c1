// Reads a JSON string from each line of standard input, and prints its ids under the tokenizer.json
// that is named, with no special tokens.

#include <iostream>
#include <string>

#include "nlohmann/json.hpp"
#include "runtime/lockstep.h"

int main(int argc, char** argv) {
  try {
    const lockstep::Tokenizer tokenizer(argc == 2 ? argv[1] : "tokenizer.json");
    for (std::string line; std::getline(std::cin, line);)
      std::cout << nlohmann::json(tokenizer.Encode(nlohmann::json::parse(line).get<std::string>()))
                << "\n";
  } catch (const std::exception& error) {
    std::cerr << error.what() << "\n";
    return 1;
  }
}
