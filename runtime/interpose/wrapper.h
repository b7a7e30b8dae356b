// Defining a function in place of one of libc's, libstdc++'s or abseil's.
//
// Unmodified code calls these from fibers. Off a fiber, each passes its call on
// to the definition that it hides.

#ifndef WEFT_RUNTIME_INTERPOSE_WRAPPER_H_
#define WEFT_RUNTIME_INTERPOSE_WRAPPER_H_

#include <span>

namespace weft::internal {

class Wrapper {
 public:
  constexpr Wrapper(const char* name, void* (*get_function)())
      : name_(name), get_function_(get_function) {}

  // Every wrapper in the library.
  static std::span<Wrapper* const> GetAll();

  const char* name() const { return name_; }
  void* function() const { return get_function_(); }

  // The definition that this one hides, or null. Looked up at first use, which
  // can come before any constructor has run.
  void* FindOriginal();

  // The same, but ends the process if there is none. A builtin, because
  // std::atomic would add instrumented calls to WEFT_NOT_INSTRUMENTED callers.
  [[gnu::always_inline]] void* GetOriginal() {
    void* const original = __atomic_load_n(&original_, __ATOMIC_RELAXED);
    return original != nullptr ? original : RequireOriginal();
  }

 private:
  void* RequireOriginal();

  const char* name_;
  void* (*get_function_)();
  void* original_ = nullptr;
};

}  // namespace weft::internal

// Where libc comes first, a wrapper's plain name means libc's function even in
// its own file, so its address is taken through a hidden alias.
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmissing-attributes"
#endif

// NOLINTBEGIN(bugprone-macro-parentheses)

// Defines `weft_wrapper_ID`, for `function` in place of the symbol `name`.
#define WEFT_REGISTER_WRAPPER(id, name, function)                      \
  static constinit ::weft::internal::Wrapper weft_wrapper_##id(        \
      name, [] { return reinterpret_cast<void*>(&function); });        \
  [[gnu::used, gnu::retain,                                            \
    gnu::section(                                                      \
        "weft_wrappers")]] static constinit ::weft::internal::Wrapper* \
      weft_entry_##id = &weft_wrapper_##id;

// Begins the definition of a C function, at global scope. A body must follow.
#define WEFT_DEFINE_WRAPPER(result, name, parameters)         \
  extern "C" [[gnu::alias(#name), gnu::visibility("hidden")]] \
  decltype(name) weft_own_##name;                             \
  WEFT_REGISTER_WRAPPER(name, #name, weft_own_##name)         \
  extern "C" [[gnu::used]] result name parameters

#define WEFT_ORIGINAL(name) \
  reinterpret_cast<decltype(&name)>(weft_wrapper_##name.GetOriginal())

// NOLINTEND(bugprone-macro-parentheses)

#endif  // WEFT_RUNTIME_INTERPOSE_WRAPPER_H_
