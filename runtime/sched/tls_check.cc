#include "runtime/sched/tls_check.h"

#include <array>
#include <atomic>
#include <memory_resource>

#include "absl/debugging/symbolize.h"
#include "runtime/base/frames.h"
#include "runtime/base/hash.h"
#include "runtime/base/races.h"
#include "runtime/base/report.h"
#include "runtime/context/live_tls.h"
#include "runtime/memory/pages.h"
#include "runtime/sched/simulation.h"

namespace weft::internal {
namespace {

// For the unwinder, lazy binding and a report, with a sanitizer's larger
// frames. The check must not overflow a stack that is large enough without it.
constexpr size_t kRequiredStackSize = size_t{24} << 10;

// The parking fiber may hold a SpinLock, so it must not wait for malloc's lock.
class PageResource final : public std::pmr::memory_resource {
  void* do_allocate(size_t size, size_t /*alignment*/) override {
    void* pages = MapPages(size, -1);
    if (pages == nullptr) {
      Fatal("out of memory: cannot map %d bytes to check a fiber's frames",
            size);
    }
    return pages;
  }
  void do_deallocate(void* pages, size_t size, size_t /*alignment*/) override {
    UnmapPages(pages, size);
  }
  bool do_is_equal(const memory_resource& other) const noexcept override {
    return this == &other;
  }
};

// Returns true the first time for each `function`, until the set is full.
bool MarkReported(uintptr_t function) {
  constexpr int kBits = 10;
  static constinit std::array<std::atomic<uintptr_t>, 1 << kBits> functions{};
  const size_t first_index = TopBitsOfHash(function, kBits);
  for (size_t probe = 0; probe < functions.size(); ++probe) {
    uintptr_t present = 0;
    if (functions[(first_index + probe) % functions.size()]
            .compare_exchange_strong(present, function,
                                     std::memory_order_relaxed)) {
      return true;
    }
    if (present == function) break;
  }
  return false;
}

[[gnu::noinline]] void ReportLiveTls(const Fiber& fiber,
                                     uintptr_t call_address) {
  std::array<char, 256> name{};
  const bool has_name = absl::Symbolize(reinterpret_cast<void*>(call_address),
                                        name.data(), name.size());
  Report("thread-local address live across a park in %s at %#x, on %s",
         has_name ? name.data() : "?", call_address, FiberLabel(fiber).c_str());
  Report("%s", kLiveTlsAdvice);
  ReportBacktrace();
}

}  // namespace

void CheckFramesForTls(Machine& machine, uintptr_t stack_pointer) {
  const races::Hidden hidden;
  Simulation* const simulation = machine.scheduler.config.simulation;
  // A switch that the seed drew does not exist in production.
  if (machine.ties > 0 ||
      (simulation != nullptr && simulation->drew_switch())) {
    return;
  }
  const Fiber& fiber = *machine.fiber.Get();
  const std::span<const char> stack = fiber.stack_memory();
  // The fiber may also be running on a stack that the program made.
  if (!HoldsRecord(stack, stack_pointer) ||
      !HoldsRecord(stack, stack_pointer - kRequiredStackSize)) {
    return;
  }

  CarriedState carried;  // Symbolize can change errno.
  machine.thread_state.Save(carried);
  PageResource memory;
  FindLiveTls(stack_pointer, fiber.outermost_frame.Get(), memory,
              [&](const LiveTlsFrame& frame) {
                if (simulation != nullptr) {
                  simulation->RecordLiveTls(fiber, frame.call_address);
                } else if (MarkReported(frame.function)) {
                  ReportLiveTls(fiber, frame.call_address);
                }
              });
  machine.thread_state.Restore(carried);
}

}  // namespace weft::internal
