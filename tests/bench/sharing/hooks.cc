// What GCC calls in code that is compiled with -fsanitize=thread.

#include <cstddef>
#include <cstdint>

#include "tests/bench/sharing/ledger.h"

// NOLINTBEGIN(bugprone-macro-parentheses,bugprone-reserved-identifier,readability-identifier-naming,readability-non-const-parameter)
#define NOTE(address, atomic) \
  weft::sharing::NoteWrite(address, atomic, __builtin_return_address(0))

#define PLAIN(size)                \
  void __tsan_read##size(void*) {} \
  void __tsan_write##size(void* address) { NOTE(address, false); }

#define UPDATE(bits, T, name, builtin)                                \
  T __tsan_atomic##bits##_##name(volatile T* address, T value, int) { \
    NOTE(address, true);                                              \
    return builtin(address, value, __ATOMIC_SEQ_CST);                 \
  }

#define EXCHANGE_IF(bits, T, strength)                                      \
  bool __tsan_atomic##bits##_compare_exchange_##strength(                   \
      volatile T* address, T* expected, T value, int, int) {                \
    NOTE(address, true);                                                    \
    return __atomic_compare_exchange_n(address, expected, value, false,     \
                                       __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST); \
  }

#define ATOMIC(bits, T)                                                 \
  T __tsan_atomic##bits##_load(const volatile T* address, int) {        \
    return __atomic_load_n(address, __ATOMIC_SEQ_CST);                  \
  }                                                                     \
  void __tsan_atomic##bits##_store(volatile T* address, T value, int) { \
    NOTE(address, false);                                               \
    __atomic_store_n(address, value, __ATOMIC_SEQ_CST);                 \
  }                                                                     \
  UPDATE(bits, T, exchange, __atomic_exchange_n)                        \
  UPDATE(bits, T, fetch_add, __atomic_fetch_add)                        \
  UPDATE(bits, T, fetch_sub, __atomic_fetch_sub)                        \
  UPDATE(bits, T, fetch_and, __atomic_fetch_and)                        \
  UPDATE(bits, T, fetch_or, __atomic_fetch_or)                          \
  EXCHANGE_IF(bits, T, strong)                                          \
  EXCHANGE_IF(bits, T, weak)

extern "C" {
PLAIN(1)
PLAIN(2)
PLAIN(4)
PLAIN(8)
PLAIN(16)
ATOMIC(8, uint8_t)
ATOMIC(16, uint16_t)
ATOMIC(32, uint32_t)
ATOMIC(64, uint64_t)

void __tsan_init() {}
void __tsan_read_range(void* /*address*/, size_t /*size*/) {}
void __tsan_write_range(char* address, size_t size) {
  for (size_t offset = 0; offset < size; offset += 64) {
    NOTE(address + offset, false);
  }
}
void __tsan_vptr_update(void** address, void* /*value*/) {
  NOTE(address, false);
}
void __tsan_atomic_thread_fence(int /*order*/) {
  __atomic_thread_fence(__ATOMIC_SEQ_CST);
}
void __tsan_atomic_signal_fence(int /*order*/) {}

int __real_sched_getcpu();
int __wrap_sched_getcpu() {
  return weft::sharing::PretendCpu(__real_sched_getcpu());
}

int64_t __real_syscall(int64_t number, ...);
int64_t __wrap_syscall(int64_t number, int64_t a, int64_t b, int64_t c,
                       int64_t d, int64_t e, int64_t f) {
  weft::sharing::NoteSystemCall(number);
  return __real_syscall(number, a, b, c, d, e, f);
}
}
// NOLINTEND(bugprone-macro-parentheses,bugprone-reserved-identifier,readability-identifier-naming,readability-non-const-parameter)
