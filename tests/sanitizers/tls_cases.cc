#include "tests/sanitizers/tls_cases.h"

#include <pthread.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <cstdlib>
#include <stdexcept>

namespace weft::test {
namespace {

thread_local int64_t counter = 0;

// Calls through these pointers are opaque to the optimiser.
int64_t* (*volatile get_counter)() = [] { return &counter; };
void (*volatile increment)(int64_t*) = [](int64_t* value) { ++*value; };
void (*volatile consume)(uintptr_t) = [](uintptr_t /*value*/) {};
void (*volatile clear)(int64_t**) = [](int64_t** out) { *out = nullptr; };
volatile bool is_enabled = true;

// The source keeps nothing; only the compiler does.
void CacheThreadLocalAddress(ParkFunction park) {
  for (int i = 0; i < 3 && is_enabled; ++i) {
    increment(&counter);
    park();
    increment(&counter);
  }
}

void CacheErrnoAddress(ParkFunction park) {
  close(-1);
  consume(errno);
  park();
  close(-1);
  consume(errno);
}

void CacheThreadId(ParkFunction park) {
  consume(pthread_self());
  park();
  consume(pthread_self());
}

// Instrumentation would take the variable's address.
[[gnu::no_sanitize_address, gnu::no_sanitize_thread]] void
KeepAddressInStackSlot(ParkFunction park) {
  int64_t* volatile address = get_counter();
  park();
  ++*address;
}

[[gnu::noinline]] void ParkInCallee(ParkFunction park, int depth) {
  depth > 0 ? ParkInCallee(park, depth - 1) : park();
  consume(depth);
}

void KeepAddressInOuterFrame(ParkFunction park) {
  int64_t* const address = get_counter();
  ParkInCallee(park, 5);
  if (is_enabled) ++*address;
}

// The address stays in a callee-saved register, or where the callee saves it.
void LeaveAddressInDeadRegister(ParkFunction park) {
  int64_t* const address = get_counter();
  increment(address);
  increment(address);
  ParkInCallee(park, 5);
  consume(0);
}

void LeaveAddressInDeadSlot(ParkFunction park) {
  int64_t* volatile address = get_counter();
  ++*address;
  park();
  address = get_counter();
  ++*address;
}

[[gnu::noinline]] void FillStackWithAddresses() {
  std::array<int64_t* volatile, 256> addresses;
  for (int64_t* volatile& address : addresses) address = get_counter();
}

[[gnu::noinline]] void ParkBeforeInitializing(ParkFunction park) {
  std::array<int64_t*, 32> results;
  park();
  clear(&results[16]);
  consume(reinterpret_cast<uintptr_t>(results[16]));
}

void LeaveAddressInUninitializedVariable(ParkFunction park) {
  FillStackWithAddresses();
  ParkBeforeInitializing(park);
  consume(0);
}

// Both variables can get the same stack slot.
void LeaveAddressInReusedSlot(ParkFunction park) {
  {
    int64_t* address = get_counter();
    consume(reinterpret_cast<uintptr_t>(&address));
  }
  int64_t* result;
  park();
  clear(&result);
  consume(reinterpret_cast<uintptr_t>(result));
}

// The code that follows a call of abort belongs to another path.
void LeaveAddressBeforeNoReturnCall(ParkFunction park) {
  int64_t* const address = get_counter();
  increment(address);
  if (is_enabled) {
    park();
    if (!is_enabled) std::abort();
    if (!is_enabled) throw std::logic_error("is_enabled is false");
    return;
  }
  increment(address);
  increment(address);
}

void LookUpAddressAgain(ParkFunction park) {
  for (int i = 0; i < 3 && is_enabled; ++i) {
    int64_t* const address = get_counter();
    increment(address);
    increment(address);
    park();
  }
}

}  // namespace

void KeepThreadLocalReference(ParkFunction park) {
  int64_t& reference = *get_counter();
  park();
  ++reference;
}

#define WEFT_TLS_CASE(function) \
  TlsCase { #function, function }

const std::array<TlsCase, 6> kFaultyTlsCases = {
    WEFT_TLS_CASE(CacheThreadLocalAddress),
    WEFT_TLS_CASE(CacheErrnoAddress),
    WEFT_TLS_CASE(CacheThreadId),
    WEFT_TLS_CASE(KeepThreadLocalReference),
    WEFT_TLS_CASE(KeepAddressInStackSlot),
    WEFT_TLS_CASE(KeepAddressInOuterFrame),
};

const std::array<TlsCase, 6> kCorrectTlsCases = {
    WEFT_TLS_CASE(LeaveAddressInDeadRegister),
    WEFT_TLS_CASE(LeaveAddressInDeadSlot),
    WEFT_TLS_CASE(LeaveAddressInUninitializedVariable),
    WEFT_TLS_CASE(LeaveAddressBeforeNoReturnCall),
    WEFT_TLS_CASE(LeaveAddressInReusedSlot),
    WEFT_TLS_CASE(LookUpAddressAgain),
};

}  // namespace weft::test
