#include "runtime/base/thread_slot.h"

// `used`, because link-time optimisation does not see references in assembly.
[[gnu::used, gnu::tls_model("initial-exec")]] __thread void* weft_thread_slot;

namespace weft::internal {

// Out of line and volatile, so that no caller caches the slot's address.
[[gnu::noinline]] void WriteThreadSlot(PreemptionState* value) {
  *static_cast<void* volatile*>(&weft_thread_slot) = value;
}

}  // namespace weft::internal
