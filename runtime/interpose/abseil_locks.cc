// absl::Mutex, whose deadlock detection keeps a list of held locks for each
// thread: see thread_locks.h.
//
// The definitions are weak, so that a program can still link abseil statically.

#include <algorithm>
#include <array>
#include <charconv>
#include <string_view>
#include <type_traits>

#include "absl/synchronization/mutex.h"
#include "runtime/interpose/thread_locks.h"
#include "runtime/interpose/wrapper.h"

#define WEFT_QUOTE(text) #text
#define WEFT_QUOTE_EXPANDED(macro) WEFT_QUOTE(macro)

namespace weft::internal {
namespace {

// The symbol of the member `name` of absl::Mutex, given its mangled parameters.
consteval std::array<char, 128> MangleMember(std::string_view name,
                                             std::string_view parameters) {
  static_assert(ABSL_OPTION_USE_INLINE_NAMESPACE == 1);
  std::array<char, 128> symbol = {'_', 'Z', 'N'};
  char* end = symbol.data() + 3;
  for (const std::string_view part : std::initializer_list<std::string_view>{
           "absl", WEFT_QUOTE_EXPANDED(ABSL_OPTION_INLINE_NAMESPACE_NAME),
           "Mutex", name}) {
    end = std::to_chars(end, symbol.end(), part.size()).ptr;
    end = std::ranges::copy(part, end).out;
  }
  *end++ = 'E';
  std::ranges::copy(parameters, end);
  return symbol;
}

// A member function is called like a function with `this` first.
template <typename Result, typename... Arguments>
Result CallOriginal(Wrapper& wrapper, absl::Mutex* mutex,
                    std::type_identity_t<Arguments>... arguments) {
  return reinterpret_cast<Result (*)(absl::Mutex*, Arguments...)>(
      wrapper.GetOriginal())(mutex, arguments...);
}

// Counts one lock, even if the original calls another wrapper for it.
class LockCounter {
 public:
  explicit LockCounter(const absl::Mutex* mutex) : mutex_(mutex) {
    CountLock(mutex);
    if (machine_ != nullptr) expected_ties_ = machine_->ties;
  }
  LockCounter(const LockCounter&) = delete;
  LockCounter& operator=(const LockCounter&) = delete;
  ~LockCounter() {
    if (machine_ != nullptr && machine_->ties > expected_ties_)
      CountUnlock(mutex_);
  }

 private:
  const absl::Mutex* const mutex_;
  const Machine* const machine_ = CurrentMachine();
  int expected_ties_ = 0;
};

bool TryLock(Wrapper& wrapper, absl::Mutex* mutex) {
  const bool is_locked = CallOriginal<bool>(wrapper, mutex);
  if (is_locked) CountLock(mutex);
  return is_locked;
}

void Lock(Wrapper& wrapper, Wrapper& try_wrapper, absl::Mutex* mutex) {
  if (PollLockIfLastThread(mutex,
                           [&] { return TryLock(try_wrapper, mutex); })) {
    return;
  }
  CallOriginal<void>(wrapper, mutex);
  CountLock(mutex);
}

void Unlock(Wrapper& wrapper, absl::Mutex* mutex) {
  CallOriginal<void>(wrapper, mutex);
  CountUnlock(mutex);
}

// These return with the lock, whether or not `condition` holds.
template <typename Result, typename... Timeout>
Result LockWhen(Wrapper& wrapper, absl::Mutex* mutex,
                const absl::Condition& condition, Timeout... timeout) {
  const LockCounter counter(mutex);
  return CallOriginal<Result, const absl::Condition&, Timeout...>(
      wrapper, mutex, condition, timeout...);
}

}  // namespace
}  // namespace weft::internal

// NOLINTBEGIN(bugprone-macro-parentheses)

// Defines the member `name`, and a function for Wrapper::function. Both return
// `call`, in which the object is `mutex`.
#define WEFT_WRAP_MEMBER(result, name, mangled, parameters, arguments, call) \
  static result WrapMutex##name(                                             \
      absl::Mutex* mutex WEFT_PREPEND_COMMA parameters);                     \
  static constexpr auto kSymbolOf##name =                                    \
      weft::internal::MangleMember(#name, mangled);                          \
  WEFT_REGISTER_WRAPPER(name, kSymbolOf##name.data(), WrapMutex##name)       \
  static result WrapMutex##name(                                             \
      absl::Mutex* mutex WEFT_PREPEND_COMMA parameters) {                    \
    return weft::internal::call;                                             \
  }                                                                          \
  [[gnu::weak]] ABSL_NO_THREAD_SAFETY_ANALYSIS result                        \
      absl::Mutex::name parameters {                                         \
    return WrapMutex##name(this WEFT_PREPEND_COMMA arguments);               \
  }
#define WEFT_PREPEND_COMMA(...) __VA_OPT__(, ) __VA_ARGS__

#define WEFT_WRAP_MODE(mode)                                                   \
  WEFT_WRAP_MEMBER(bool, mode##TryLock, "v", (), (),                           \
                   TryLock(weft_wrapper_##mode##TryLock, mutex))               \
  WEFT_WRAP_MEMBER(                                                            \
      void, mode##Lock, "v", (), (),                                           \
      Lock(weft_wrapper_##mode##Lock, weft_wrapper_##mode##TryLock, mutex))    \
  WEFT_WRAP_MEMBER(void, mode##Unlock, "v", (), (),                            \
                   Unlock(weft_wrapper_##mode##Unlock, mutex))                 \
  WEFT_WRAP_MEMBER(                                                            \
      void, mode##LockWhen, "RKNS0_9ConditionE",                               \
      (const absl::Condition& condition), (condition),                         \
      LockWhen<void>(weft_wrapper_##mode##LockWhen, mutex, condition))         \
  WEFT_WRAP_MEMBER(bool, mode##LockWhenWithTimeout,                            \
                   "RKNS0_9ConditionENS0_8DurationE",                          \
                   (const absl::Condition& condition, absl::Duration timeout), \
                   (condition, timeout),                                       \
                   LockWhen<bool>(weft_wrapper_##mode##LockWhenWithTimeout,    \
                                  mutex, condition, timeout))                  \
  WEFT_WRAP_MEMBER(bool, mode##LockWhenWithDeadline,                           \
                   "RKNS0_9ConditionENS0_4TimeE",                              \
                   (const absl::Condition& condition, absl::Time deadline),    \
                   (condition, deadline),                                      \
                   LockWhen<bool>(weft_wrapper_##mode##LockWhenWithDeadline,   \
                                  mutex, condition, deadline))

// NOLINTEND(bugprone-macro-parentheses)

WEFT_WRAP_MODE()
WEFT_WRAP_MODE(Reader)
