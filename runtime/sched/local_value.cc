#include "runtime/sched/local_value.h"

#include <atomic>
#include <utility>

#include "runtime/sched/fiber.h"
#include "runtime/sched/park.h"

namespace weft::internal {

uint64_t NewLocalKey() {
  static constinit std::atomic<uint64_t> keys{0};
  return keys.fetch_add(1, std::memory_order_relaxed);
}

LocalValue* FindLocal(uint64_t key) {
  LocalValue* value = CurrentFiber().locals;
  while (value != nullptr && value->key != key) value = value->older;
  return value;
}

void AddLocal(uint64_t key, LocalValue* value) {
  value->key = key;
  value->older = std::exchange(CurrentFiber().locals, value);
}

void DestroyLocals(Fiber& fiber) {
  while (fiber.locals != nullptr) {
    delete std::exchange(fiber.locals, fiber.locals->older);
  }
}

}  // namespace weft::internal
