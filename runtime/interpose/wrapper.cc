#include "runtime/interpose/wrapper.h"

#include <dlfcn.h>

#include <array>
#include <atomic>

#include "runtime/base/report.h"
#include "runtime/base/sanitizers.h"
#include "runtime/interpose/loaded_objects.h"

// The bounds of the section, which the linker defines.
extern "C" {
[[gnu::visibility(
    "hidden")]] extern weft::internal::Wrapper* const __start_weft_wrappers[];
[[gnu::visibility(
    "hidden")]] extern weft::internal::Wrapper* const __stop_weft_wrappers[];
}

namespace weft::internal {
namespace {

// A wrapper replaces the function of a sanitizer that is linked statically, as
// Clang's is, which is then reachable only by this other name.
void* FindInterceptor(const char* name) {
  if constexpr (!kAsan && !kTsan) return nullptr;
  std::array<char, 160> symbol{};
  absl::SNPrintF(symbol.data(), symbol.size(), "__interceptor_%s", name);
  return dlsym(RTLD_DEFAULT, symbol.data());
}

// For a library that is searched after libc. Never returns a wrapper.
void* FindEarlierDefinition(const char* name) {
  void* const found = dlsym(RTLD_DEFAULT, name);
  Dl_info found_info{};
  Dl_info own_info{};
  dladdr(found, &found_info);
  dladdr(reinterpret_cast<void*>(&FindEarlierDefinition), &own_info);
  return found_info.dli_fbase != own_info.dli_fbase ? found : nullptr;
}

}  // namespace

std::span<Wrapper* const> Wrapper::GetAll() {
  return {+__start_weft_wrappers, +__stop_weft_wrappers};
}

void* Wrapper::FindOriginal() {
  const std::atomic_ref original(original_);
  void* found = original.load(std::memory_order_relaxed);
  if (found != nullptr) return found;
  found = FindInterceptor(name_);
  if (found == nullptr) found = dlsym(RTLD_NEXT, name_);
  if (found == nullptr) found = FindEarlierDefinition(name_);
  if (found == nullptr) return nullptr;
  // Before glibc 2.36, RTLD_NEXT finds a symbol's oldest version.
  found = FindDefaultVersion(found, name_);
  original.store(found, std::memory_order_relaxed);
  return found;
}

void* Wrapper::RequireOriginal() {
  void* const original = FindOriginal();
  if (original == nullptr) {
    Fatal("cannot find %s: link the library that defines it dynamically",
          name_);
  }
  return original;
}

}  // namespace weft::internal
