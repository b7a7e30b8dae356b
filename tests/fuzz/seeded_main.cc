// Runs a fuzz target on its seeds and on a fixed series of their mutations, so
// that it is a quick, repeatable test under any compiler.
//
// Usage: TARGET RUNS SEED_FILE...

#include <array>
#include <csignal>
#include <fstream>
#include <iterator>
#include <random>
#include <string>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "tests/fuzz/fuzz.h"

namespace {

const std::string* current_input = nullptr;

void ShowInput(int signal) {
  // Unsafe in a handler, but the test has failed already.
  // NOLINTBEGIN(bugprone-signal-handler)
  std::signal(signal, SIG_DFL);
  if (current_input != nullptr) {
    std::fprintf(stderr, "input: \"%s\"\n",
                 absl::CHexEscape(*current_input).c_str());
  }
  std::raise(signal);
  // NOLINTEND(bugprone-signal-handler)
}

void Try(const std::string& input) {
  current_input = &input;
  // A copy with no terminator, so that a sanitizer sees a read past the end.
  const std::vector<uint8_t> bytes(input.begin(), input.end());
  LLVMFuzzerTestOneInput(bytes.data(), bytes.size());
  current_input = nullptr;
}

void Mutate(std::string& input, const std::string& donor,
            std::mt19937_64& random) {
  static constexpr auto kEdges = std::to_array<const char*>(
      {"0", "-1", "2147483648", "9223372036854775807", "18446744073709551616",
       "1e999", "nan", "\r\n", "\xff\xff\xff\xff\xff\xff\xff\xff"});
  const size_t at = random() % (input.size() + 1);
  const size_t length = random() % 9;
  switch (random() % 6) {
    case 0:
      input.replace(at, 1, 1, static_cast<char>(random()));
      break;
    case 1:
      input.insert(at, 1, static_cast<char>(random()));
      break;
    case 2:
      input.erase(at, length);
      break;
    case 3:
      input.replace(at, length, kEdges[random() % kEdges.size()]);
      break;
    case 4:
      input.insert(at, donor, random() % (donor.size() + 1), length * length);
      break;
    default:
      input.resize(at);
  }
}

}  // namespace

int main(int argc, char** argv) {
  int runs = 0;
  FUZZ_CHECK(argc > 2 && absl::SimpleAtoi(argv[1], &runs));
  for (int signal : {SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV}) {
    std::signal(signal, ShowInput);
  }
  std::vector<std::string> seeds;
  for (int i = 2; i < argc; ++i) {
    if (argv[i][0] == '-') continue;  // A flag for the suite's GoogleTests.
    std::ifstream file(argv[i], std::ios::binary);
    FUZZ_CHECK(file.is_open());
    seeds.emplace_back(std::istreambuf_iterator<char>(file),
                       std::istreambuf_iterator<char>());
    Try(seeds.back());
  }
  std::mt19937_64 random(1);
  for (int run = 0; run < runs; ++run) {
    std::string input = seeds[random() % seeds.size()];
    for (size_t left = 1 + random() % 4; left > 0; --left) {
      Mutate(input, seeds[random() % seeds.size()], random);
    }
    Try(input);
  }
  std::printf("%zu seeds and %d mutations passed\n", seeds.size(), runs);
  return 0;
}
