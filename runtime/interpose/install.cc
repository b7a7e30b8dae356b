#include "runtime/interpose/install.h"

#include <dlfcn.h>

#include <algorithm>
#include <cerrno>
#include <string_view>
#include <vector>

#include "runtime/base/report.h"
#include "runtime/interpose/loaded_objects.h"
#include "runtime/interpose/wrapper.h"
#include "runtime/sched/sanitizer_hooks.h"

namespace weft::internal {
namespace {

// Before main, whose first thread would already go past the sanitizer.
[[gnu::constructor(101)]] void PrepareWrappers() {
  if (const char* mismatch = SanitizerMismatch()) Fatal("%s", mismatch);
  // dlsym takes locks, which an allocator, a signal handler or a forked child
  // that calls a wrapper must not.
  for (Wrapper* wrapper : Wrapper::GetAll()) wrapper->FindOriginal();
  dlerror();  // A failed lookup is not the program's error.
}

bool IsShadowed(Wrapper* wrapper) {
  void* const original = wrapper->FindOriginal();
  return original != nullptr &&
         dlsym(RTLD_DEFAULT, wrapper->name()) == original;
}

}  // namespace

absl::Status InstallWrappers() {
  // If libc comes first, this object is outside the scope that later ones
  // search, even for the symbols that a lookup from here finds in it.
  const bool follows_libc =
      std::ranges::any_of(Wrapper::GetAll(), [](Wrapper* wrapper) {
        return std::string_view(wrapper->name()).starts_with("pthread_") &&
               IsShadowed(wrapper);
      });
  std::vector<Redirection> redirections;
  for (Wrapper* wrapper : Wrapper::GetAll()) {
    void* const original = wrapper->FindOriginal();
    if (original != nullptr && (follows_libc || IsShadowed(wrapper))) {
      redirections.push_back({wrapper->name(), original, wrapper->function()});
    }
  }
  dlerror();
  return redirections.empty() || RedirectSymbols(redirections)
             ? absl::OkStatus()
             : absl::ErrnoToStatus(errno, "cannot wrap libc's locks");
}

}  // namespace weft::internal
