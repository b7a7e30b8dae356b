// What belongs to a thread but must follow a fiber, apart from registers.

#ifndef WEFT_RUNTIME_CONTEXT_THREAD_STATE_H_
#define WEFT_RUNTIME_CONTEXT_THREAD_STATE_H_

#include <cxxabi.h>

#include <cerrno>

namespace weft::internal {

// The Itanium C++ ABI's __cxa_eh_globals.
struct ExceptionState {
  void* caught = nullptr;
  unsigned int uncaught = 0;
};

// A suspended fiber's copy.
struct CarriedState {
  void* caught = nullptr;
  unsigned int uncaught = 0;
  int error = 0;
};

// The addresses of the constructing thread's own.
class ThreadState {
 public:
  void Save(CarriedState& carried) const {
    carried.caught = exceptions_->caught;
    carried.uncaught = exceptions_->uncaught;
    carried.error = *error_;
  }
  void Restore(const CarriedState& carried) const {
    exceptions_->caught = carried.caught;
    exceptions_->uncaught = carried.uncaught;
    *error_ = carried.error;
  }

 private:
  ExceptionState* exceptions_ =
      reinterpret_cast<ExceptionState*>(abi::__cxa_get_globals());
  int* error_ = &errno;
};

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_CONTEXT_THREAD_STATE_H_
