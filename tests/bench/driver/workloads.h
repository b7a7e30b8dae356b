// What is measured, beside whom, and what Weft must reach. In every workload a
// lower figure is better.

#ifndef WEFT_TESTS_BENCH_DRIVER_WORKLOADS_H_
#define WEFT_TESTS_BENCH_DRIVER_WORKLOADS_H_

#include <string>
#include <vector>

#include "absl/time/time.h"

namespace weft::bench {

// Contestants, by the names of their programs.
inline constexpr char kWeft[] = "weft";
inline constexpr char kGo[] = "go";
inline constexpr char kTokio[] = "tokio";
inline constexpr char kBoost[] = "boost";
// Plain threads and system calls: a floor, never a peer.
inline constexpr char kBare[] = "bare";

struct Target {
  enum Kind {
    kAtMost,           // weft <= bound, in the workload's unit
    kOverFastestPeer,  // fastest peer / weft >= bound
    kOverEveryRival,   // the same, with bare counted as a peer
    kOverGo,           // go / weft >= bound
    kOverOneProc,      // weft on 1 P / weft >= bound
    kWithinBare,       // weft / bare <= bound
  };
  Kind kind;
  double bound;
  int procs = 0;  // The count of Ps that it holds for; 0 for any.
};

struct Workload {
  std::string name;
  std::string unit;
  std::vector<Target> targets = {};
  std::vector<std::string> rivals = {kGo, kTokio, kBoost};
  int runs = 5;
  absl::Duration limit = absl::Seconds(20);  // For one run of one contestant.
  bool one_proc = false;  // Runs on 1 P, whatever counts are asked for.
  std::string weft_program = kWeft;  // What runs as the contestant kWeft,
  std::string bare_program = kBare;  // and as kBare.
};

// Each feature at several sizes, where Weft must not be behind Go.
std::vector<Workload> SweepWorkloads();
std::vector<Workload> AllWorkloads();

}  // namespace weft::bench

#endif  // WEFT_TESTS_BENCH_DRIVER_WORKLOADS_H_
