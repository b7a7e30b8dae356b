// The enumerations that index counters, and the words that name them.

#ifndef WEFT_OBSERVABILITY_LABELS_H_
#define WEFT_OBSERVABILITY_LABELS_H_

#include <array>
#include <cstdint>
#include <string_view>

namespace weft::internal {

// How far apart two CPUs are: the smallest thing that they share.
enum class Distance : uint8_t { kCore, kCache, kNode, kRemote };
inline constexpr auto kDistanceNames =
    std::to_array<std::string_view>({"core", "cache", "node", "remote"});

// Why a fiber is parked. The words are Go's where Go has the same wait.
enum class WaitReason : uint8_t {
  kChannelReceive,
  kChannelSend,
  kSelect,
  kSleep,
  kMutex,
  kSharedMutex,
  kWaitGroup,
  kJoin,
  kCondVar,
  kSemaphore,
  kNetwork,
  kFile,
};
inline constexpr auto kWaitReasonNames = std::to_array<std::string_view>(
    {"chan receive", "chan send", "select", "sleep", "mutex", "shared mutex",
     "wait group", "join", "condition", "semaphore", "IO wait", "file wait"});

// What a P's thread is doing.
enum class Activity : uint8_t { kIdle, kSpinning, kBusy, kPolling };
inline constexpr auto kActivityNames =
    std::to_array<std::string_view>({"idle", "spinning", "busy", "polling"});

// Why a P was taken from a thread that was running a fiber.
enum class Eviction : uint8_t { kPreempted, kDeclared, kUndeclared };
inline constexpr auto kEvictionNames =
    std::to_array<std::string_view>({"preempted", "declared", "undeclared"});

// What serves file I/O: none until the first file is opened.
enum class FileEngine : uint8_t { kNone, kIoUring, kBlocking };
inline constexpr auto kFileEngineNames =
    std::to_array<std::string_view>({"none", "io_uring", "blocking"});

// What AF_XDP sockets count: datagrams, but for the last.
enum class XdpCount : uint8_t {
  kReceived,
  kSent,
  kReceivedByKernel,
  kSentByKernel,
  kMalformed,
  kBadChecksum,
  kReceiveRingFull,
  kDroppedByDevice,
  kSendRingFull,  // Sends that had to wait.
};
inline constexpr int kXdpCounts = static_cast<int>(XdpCount::kSendRingFull) + 1;

// Who moves the frames of an AF_XDP queue: the kernel or the device.
inline constexpr auto kXdpModeNames =
    std::to_array<std::string_view>({"copy", "zero_copy"});

}  // namespace weft::internal

#endif  // WEFT_OBSERVABILITY_LABELS_H_
