#include "runtime/context/annotations.h"

#if WEFT_ASAN

#include <pthread.h>
#include <sanitizer/asan_interface.h>
#include <sanitizer/common_interface_defs.h>

#include <mutex>

#include "runtime/base/leaks.h"
#include "runtime/context/switch_gate.h"

namespace weft::internal {
namespace {

// The context of the thread's own stack.
constinit thread_local const Context* thread_context = nullptr;

void Arrive(Context& context) {
  context.resuming.lock();
  context.MarkUnsaved();
  context.resuming.unlock();
  __sanitizer_finish_switch_fiber(context.fake_stack, nullptr, nullptr);
  EndGatedSwitch();
}

// Reads red zones too. Volatile, or the loop would become a checked memcpy.
template <typename F>
[[gnu::no_sanitize_address]] void ForEachWord(const void* begin,
                                              const void* end, F visit) {
  for (auto* word = static_cast<void* const volatile*>(begin); word < end;
       ++word) {
    visit(*word);
  }
}

// To find a use after return, ASan moves locals to frames on a fake stack. A
// real frame or a register points to each one that is live.
template <typename F>
void ForEachLiveWord(const Context& context, F visit) {
  const auto visit_with_frame = [&](void* word) {
    visit(word);
    void* begin = nullptr;
    void* end = nullptr;
    if (__asan_addr_is_in_fake_stack(context.fake_stack, word, &begin, &end) !=
        nullptr) {
      ForEachWord(begin, end, visit);
    }
  };
  visit_with_frame(context.frame_pointer);
  visit_with_frame(context.base_pointer);
  ForEachWord(context.stack_pointer.load(),
              context.stack_bottom + context.stack_size, visit_with_frame);
}

}  // namespace

void AnnotateThread(Context& context) {
  thread_context = &context;
  pthread_attr_t attributes;
  if (pthread_getattr_np(pthread_self(), &attributes) != 0) return;
  void* bottom = nullptr;
  pthread_attr_getstack(&attributes, &bottom, &context.stack_size);
  context.stack_bottom = static_cast<char*>(bottom);
  pthread_attr_destroy(&attributes);
}

void AnnotateNewFiber(Context& context, std::span<const char> stack,
                      const char* /*name*/) {
  const std::lock_guard hold(context.resuming);
  // The frames from which the last fiber left never cleared their red zones.
  if (const auto* left = static_cast<char*>(context.stack_pointer.load())) {
    leaks::Unpoison(left, stack.data() + stack.size() - left);
  }
  context.stack_bottom = stack.data();
  context.stack_size = stack.size();
  context.base_pointer = nullptr;
}

void AnnotateEntry(Context& context) { Arrive(context); }

void AnnotateEnd(Context& /*context*/) {}

// Leaving for good frees the fake stack, so this frame must not be on it.
[[gnu::noinline, gnu::no_sanitize_address]] Transfer Annotated(
    Transfer transfer, Departure departure) {
  Context* const from = transfer.from;
  Context* const to = transfer.to;
  if (to == nullptr) return {};
  // Puts the callee-saved registers in this frame, where CopyLiveWords looks.
  __builtin_unwind_init();
  BeginGatedSwitch(from != thread_context);
  from->fake_stack = nullptr;
  __sanitizer_start_switch_fiber(
      departure == Departure::kForGood ? nullptr : &from->fake_stack,
      to->stack_bottom, to->stack_size);
  SwitchRegisters(from, to);
  Arrive(*from);
  return {};
}

// It must not wait for the allocator while it holds up a thread that is inside
// the scheduler.
void CopyLiveWords(Context& context, std::vector<void*>& words) {
  const size_t before = words.size();
  while (true) {
    size_t needed = before;
    {
      const std::lock_guard hold(context.resuming);
      if (!context.IsSaved()) return;
      ForEachLiveWord(context, [&](void* word) {
        if (++needed <= words.capacity()) words.push_back(word);
      });
    }
    if (needed == words.size()) return;
    words.resize(before);
    words.reserve(2 * needed);
  }
}

}  // namespace weft::internal

#endif  // WEFT_ASAN
