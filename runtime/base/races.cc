#include "runtime/base/races.h"

#if WEFT_TSAN

#include <sanitizer/tsan_interface.h>

#include <cstdlib>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "runtime/base/report.h"

// TSan exports these, but declares them in no header.
extern "C" {
void AnnotateIgnoreSyncBegin(const char* file, int line);
void AnnotateIgnoreSyncEnd(const char* file, int line);
void AnnotateIgnoreWritesBegin(const char* file, int line);  // And reads.
void AnnotateIgnoreWritesEnd(const char* file, int line);
void AnnotateBenignRaceSized(const char* file, int line,
                             const volatile void* address, size_t size,
                             const char* description);
}

// Out of line even under link-time optimisation, as `depth` is another variable
// after a switch. TSan runs no signal handler inside one of these: it waits for
// an atomic operation or a call of libc.
#define WEFT_USES_DEPTH [[gnu::noinline, gnu::no_sanitize_thread]]

namespace weft::internal::races {
namespace {

constinit bool hides_scheduler = true;
constinit volatile bool fibers_take_turns = false;
constinit char everyone = 0;
constinit thread_local int depth = 0;

// Before any other constructor can start a runtime.
[[gnu::constructor(101)]] void ReadMode() {
  const absl::string_view mode = absl::StripAsciiWhitespace(
      absl::NullSafeStringView(std::getenv("WEFTTSAN")));
  hides_scheduler = !absl::EqualsIgnoreCase(mode, "threads");
  if (hides_scheduler && !mode.empty() &&
      !absl::EqualsIgnoreCase(mode, "fibers")) {
    Report("ignoring WEFTTSAN=\"%s\": expected fibers or threads",
           absl::CHexEscape(mode));
  }
}

WEFT_USES_DEPTH void Synchronise(void (*how)(void*), const void* address) {
  if (!hides_scheduler) return;
  if (depth > 0) AnnotateIgnoreSyncEnd(__FILE__, __LINE__);
  how(const_cast<void*>(address));
  if (depth > 0) AnnotateIgnoreSyncBegin(__FILE__, __LINE__);
}

}  // namespace

bool HidesScheduler() { return hides_scheduler; }

WEFT_USES_DEPTH void Hide() {
  if (!hides_scheduler || depth++ > 0) return;
  __tsan_release(&everyone);
  AnnotateIgnoreSyncBegin(__FILE__, __LINE__);
  BeginGlance();
}

WEFT_USES_DEPTH void Show() {
  if (!hides_scheduler || --depth > 0) return;
  EndGlance();
  AnnotateIgnoreSyncEnd(__FILE__, __LINE__);
  if (fibers_take_turns) __tsan_acquire(&everyone);
}

WEFT_USES_DEPTH int ExchangeDepth(int new_depth) {
  const int old_depth = depth;
  depth = new_depth;
  return old_depth;
}

void Publish(const void* address) { Synchronise(__tsan_release, address); }
void Observe(const void* address) { Synchronise(__tsan_acquire, address); }
void ObserveEveryone() { Observe(&everyone); }

[[gnu::no_sanitize_thread]] void SetTakingTurns(bool taking_turns) {
  fibers_take_turns = taking_turns;
}

void AllowSharing(const void* address, size_t size) {
  if (!hides_scheduler) return;
  AnnotateBenignRaceSized(__FILE__, __LINE__, address, size,
                          "passes from fiber to fiber");
}

void BeginGlance() { AnnotateIgnoreWritesBegin(__FILE__, __LINE__); }
void EndGlance() { AnnotateIgnoreWritesEnd(__FILE__, __LINE__); }

}  // namespace weft::internal::races

#endif  // WEFT_TSAN
