// How much work each workload does. ../go/sizes.go and ../tokio/src/sizes.rs
// hold the same numbers.

#ifndef WEFT_TESTS_BENCH_COMMON_SIZES_H_
#define WEFT_TESTS_BENCH_COMMON_SIZES_H_

#include <chrono>
#include <cstdint>

namespace weft::bench {

inline constexpr int kSpawnTasks = 100'000;
inline constexpr int kSpawnRounds = 10;
inline constexpr int kYieldersPerProc = 2;
inline constexpr int kYields = 1'000'000;
inline constexpr int kSkynetFanOut = 10;
inline constexpr int64_t kSkynetLeaves = 1'000'000;
inline constexpr int kCpuTasks = 64;
inline constexpr int64_t kCpuSteps = 2'000'000;

inline constexpr int64_t kRoundTrips = 1'000'000;
inline constexpr int kMpmcSides = 4;
inline constexpr int kMpmcCapacity = 128;
inline constexpr int64_t kMpmcMessages = 4'000'000;
inline constexpr int kLockers = 64;
inline constexpr int64_t kLocks = 50'000;

inline constexpr int64_t kSelectMessages = 2'000'000;
inline constexpr int kPendingDeadlines = 1'000'000;
inline constexpr std::chrono::hours kPendingTime{1};
inline constexpr std::chrono::minutes kDeadlineTime{1};

inline constexpr std::chrono::seconds kSamplingTime{1};
inline constexpr std::chrono::microseconds kShortSleep{100};
inline constexpr std::chrono::milliseconds kLongSleep{1};
inline constexpr std::chrono::milliseconds kInjectGap{2};
inline constexpr std::chrono::microseconds kComputeTime{500};
inline constexpr std::chrono::microseconds kBlockTime{100'000};
inline constexpr std::chrono::milliseconds kBlockGap{10};
inline constexpr std::chrono::milliseconds kSettleTime{100};

inline constexpr int kMemoryTasks = 1'000'000;

// The sweep, which only Go joins.
inline constexpr int64_t kSweepSteps = 1'000'000;
inline constexpr int kStreamCapacity = 64;
inline constexpr int kReadsPerWrite = 16;
inline constexpr int kPermits = 8;
inline constexpr int kDeepFrames = 100;
inline constexpr int kDeepFibers = 20'000;
inline constexpr int kBursts = 200;
inline constexpr int kFibonacciOf = 28;
inline constexpr int64_t kFibonacci = 317'811;
inline constexpr int kLopsidedRoots = 2000;
inline constexpr int kFertilePerMille = 124;
inline constexpr int kLitter = 8;
inline constexpr int64_t kLopsidedNodes = 140'561;
inline constexpr int kChainLinks = 10'000;
inline constexpr std::chrono::nanoseconds kSleepSpacing{100};
inline constexpr int kBlockingCalls = 10'000;
inline constexpr int64_t kStreamBytes = 256'000'000;
inline constexpr int kStreamBuffer = 65'536;
inline constexpr int kLargeWrite = 1'000'000;
inline constexpr int kSmallWrite = 100;
inline constexpr int kEchoes = 10'000;
inline constexpr int kConnections = 4000;
inline constexpr int kDumps = 20;
inline constexpr int kResizes = 500;

}  // namespace weft::bench

#endif  // WEFT_TESTS_BENCH_COMMON_SIZES_H_
