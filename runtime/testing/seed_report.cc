#include "runtime/testing/seed_report.h"

#include <array>
#include <atomic>
#include <csignal>

#include "runtime/base/report.h"
#include "runtime/base/signal_chain.h"

// A sanitizer ends the process with no signal.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" [[gnu::weak]] void __sanitizer_set_death_callback(void (*)());

namespace weft::internal {
namespace {

constinit std::atomic<bool> unreported{false};
constinit std::atomic<uint64_t> current_seed{0};

void PrintSeed() {
  if (!unreported.exchange(false)) return;
  Report("the simulation crashed; replay it with WEFTDEBUG=seed=%d",
         current_seed.load());
}

template <int kSignal>
struct Crash {
  static void Handle(int /*signal*/, siginfo_t* info, void* context) {
    PrintSeed();
    chain.ForwardOrDie(info, context);
  }
  static constinit inline SignalChain chain{kSignal, Handle};
};

template <int... kSignals>
void Install() {
  (Crash<kSignals>::chain.Install(), ...);
}

}  // namespace

SeedReport::SeedReport(uint64_t seed) {
  [[maybe_unused]] static const bool installed = [] {
    Install<SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGTRAP>();
    if (__sanitizer_set_death_callback != nullptr) {
      __sanitizer_set_death_callback(PrintSeed);
    }
    return true;
  }();
  current_seed.store(seed);
  unreported.store(true);
}

SeedReport::~SeedReport() { unreported.store(false); }

}  // namespace weft::internal
