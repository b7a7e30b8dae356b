// Each job gets a TSan context of its own, since one that was used before would
// order it after its predecessor.

#include "runtime/context/annotations.h"

#if WEFT_TSAN

#include <link.h>
#include <sanitizer/tsan_interface.h>

#include <utility>

namespace weft::internal {
namespace {

// The fibers on a thread use its errno and other thread-locals in turn.
int ShareThreadLocals(dl_phdr_info* module, size_t /*size*/, void* /*data*/) {
  for (const auto& segment : std::span(module->dlpi_phdr, module->dlpi_phnum)) {
    if (segment.p_type == PT_TLS && module->dlpi_tls_data != nullptr) {
      races::AllowSharing(module->dlpi_tls_data, segment.p_memsz);
    }
  }
  return 0;
}

}  // namespace

void AnnotateThread(Context& context) {
  context.tsan_fiber = __tsan_get_current_fiber();
  if (races::HidesScheduler()) dl_iterate_phdr(ShareThreadLocals, nullptr);
}

void AnnotateNewFiber(Context& context, std::span<const char> /*stack*/,
                      const char* name) {
  context.tsan_fiber = __tsan_create_fiber(0);
  __tsan_set_fiber_name(context.tsan_fiber, name);
}

void AnnotateEntry(Context& context) {
  // A releasing store makes TSan forget who woke the last fiber on this stack.
  context.wakers.store(false, std::memory_order_release);
  races::Hide();
}

void AnnotateEnd(Context& context) {
  __tsan_destroy_fiber(std::exchange(context.tsan_fiber, nullptr));
}

// Between the two switches, TSan would put any access down to the wrong fiber.
[[gnu::noinline, gnu::no_sanitize_thread]] Transfer Annotated(
    Transfer transfer, Departure departure) {
  Context* const from = transfer.from;
  Context* const to = transfer.to;
  if (to == nullptr) return {};
  const unsigned flags =
      races::HidesScheduler() ? __tsan_switch_to_fiber_no_sync : 0;
  __tsan_release(&from->stack_pointer);  // For the switch's last store.
  // TSan will not destroy a context that is hidden.
  if (departure == Departure::kForGood) races::Show();
  const int depth = races::ExchangeDepth(0);
  __tsan_switch_to_fiber(to->tsan_fiber, flags);
  SwitchRegisters(from, to);
  races::ExchangeDepth(depth);
  return {};
}

}  // namespace weft::internal

#endif  // WEFT_TSAN
