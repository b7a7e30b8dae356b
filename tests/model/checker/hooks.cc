// The calls that -fsanitize=thread puts in place of each access to memory.

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>

#include "tests/model/checker/engine.h"
#include "tests/model/checker/memory.h"
#include "tests/model/checker/prelude.h"
#include "tests/model/checker/trace.h"

namespace weft::model {
namespace {

using Order = std::memory_order;

// Real memory holds each atomic's newest value, for the kernel and the checks.
template <typename T>
T LoadAt(const volatile T* address, Order order, const void* code) {
  if (!InRun()) return *address;
  Step();
  Cell& cell = CellAt(
      address, sizeof(T),
      order == Order::relaxed ? AtomicAccess::kGlance : AtomicAccess::kOther,
      code);
  const uint64_t value = Load(cell, order);
  Trace(value == Newest(cell) ? "load" : "load OLD", address, value, code);
  return static_cast<T>(value);
}

template <typename T>
void StoreAt(volatile T* address, T value, Order order, const void* code) {
  if (InRun()) {
    Step();
    Store(CellAt(address, sizeof(T), AtomicAccess::kOther, code), value, order);
    Trace("store", address, value, code);
  } else {
    RestoreAfterRun(address, sizeof(T));
  }
  *address = value;
}

// Changes the value unless `expected` is given and differs. Returns the old
// one.
template <typename T, typename F>
T ModifyAt(volatile T* address, F change, T operand, const T* expected,
           Order order, Order on_failure, const void* code) {
  InRun() ? Step() : RestoreAfterRun(address, sizeof(T));
  Cell* cell = InRun() ? &CellAt(address, sizeof(T), AtomicAccess::kOther, code)
                       : nullptr;
  const T before = *address;
  const bool succeeds = expected == nullptr || *expected == before;
  if (succeeds) *address = static_cast<T>(change(before, operand));
  if (cell == nullptr) return before;
  succeeds ? Modify(*cell, *address, order) : FailToModify(*cell, on_failure);
  Trace(succeeds ? "modify to" : "fail to modify", address, *address, code);
  return before;
}

struct Replace {
  uint64_t operator()(uint64_t /*before*/, uint64_t value) const {
    return value;
  }
};

void Touch(const void* address, size_t size, Access access, const void* code) {
  if (InRun()) return CheckAccess(address, size, access, code);
  if (access == Access::kWrite) RestoreAfterRun(address, size);
}

}  // namespace

bool Glance(const bool& field) { return field; }

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types.
#define CALLER __builtin_return_address(0)

#define PLAIN_HOOK(name, size, access) \
  void __tsan_##name(void* address) { Touch(address, size, access, CALLER); }

#define MODIFY_HOOK(bits, T, name, F)                                         \
  T __tsan_atomic##bits##_##name(volatile T* address, T value, Order order) { \
    return ModifyAt<T>(address, F(), value, nullptr, order, order, CALLER);   \
  }

// A weak exchange never fails for no reason: its callers all just try again.
#define EXCHANGE_HOOK(bits, T, strength)                                    \
  bool __tsan_atomic##bits##_compare_exchange_##strength(                   \
      volatile T* address, T* expected, T value, Order order, Order fail) { \
    const T wanted = *expected;                                             \
    const T seen =                                                          \
        ModifyAt(address, Replace(), value, &wanted, order, fail, CALLER);  \
    if (seen != wanted) *expected = seen;                                   \
    return seen == wanted;                                                  \
  }

#define PLAIN_HOOKS(size)                               \
  PLAIN_HOOK(read##size, size, Access::kRead)           \
  PLAIN_HOOK(write##size, size, Access::kWrite)         \
  PLAIN_HOOK(unaligned_read##size, size, Access::kRead) \
  PLAIN_HOOK(unaligned_write##size, size, Access::kWrite)

#define HOOKS(size, bits, T)                                                  \
  PLAIN_HOOKS(size)                                                           \
  T __tsan_atomic##bits##_load(const volatile T* address, Order order) {      \
    return LoadAt(address, order, CALLER);                                    \
  }                                                                           \
  void __tsan_atomic##bits##_store(volatile T* address, T value,              \
                                   Order order) {                             \
    StoreAt(address, value, order, CALLER);                                   \
  }                                                                           \
  MODIFY_HOOK(bits, T, exchange, Replace)                                     \
  MODIFY_HOOK(bits, T, fetch_add, std::plus<>)                                \
  MODIFY_HOOK(bits, T, fetch_sub, std::minus<>)                               \
  MODIFY_HOOK(bits, T, fetch_and, std::bit_and<>)                             \
  MODIFY_HOOK(bits, T, fetch_or, std::bit_or<>)                               \
  EXCHANGE_HOOK(bits, T, strong)                                              \
  EXCHANGE_HOOK(bits, T, weak)                                                \
  T __tsan_atomic##bits##_compare_exchange_val(                               \
      volatile T* address, T wanted, T value, Order order, Order fail) {      \
    return ModifyAt(address, Replace(), value, &wanted, order, fail, CALLER); \
  }
// NOLINTEND(bugprone-macro-parentheses)

extern "C" {

HOOKS(1, 8, uint8_t)
HOOKS(2, 16, uint16_t)
HOOKS(4, 32, uint32_t)
HOOKS(8, 64, uint64_t)
PLAIN_HOOKS(16)
PLAIN_HOOK(vptr_read, sizeof(void*), Access::kRead)
PLAIN_HOOK(vptr_update, sizeof(void*), Access::kWrite)

void __tsan_read_range(void* address, size_t size) {
  Touch(address, size, Access::kRead, CALLER);
}
void __tsan_write_range(void* address, size_t size) {
  Touch(address, size, Access::kWrite, CALLER);
}

// Clang's way with whole objects.
void* __tsan_memset(void* to, int value, size_t size) {
  Touch(to, size, Access::kWrite, CALLER);
  return std::memset(to, value, size);
}
void* __tsan_memmove(void* to, const void* from, size_t size) {
  Touch(from, size, Access::kRead, CALLER);
  Touch(to, size, Access::kWrite, CALLER);
  return std::memmove(to, from, size);
}
void* __tsan_memcpy(void* to, const void* from, size_t size) {
  return __tsan_memmove(to, from, size);
}

void __tsan_atomic_thread_fence(Order order) {
  if (!InRun() || order == Order::relaxed) return;
  Fence(order);
  Trace("fence", nullptr, static_cast<uint64_t>(order), CALLER);
}

void __tsan_atomic_signal_fence(Order /*order*/) {}
void __tsan_init() {}
void __tsan_func_entry(void* /*caller*/) {}
void __tsan_func_exit() {}

}  // extern "C"

}  // namespace weft::model
