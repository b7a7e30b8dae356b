// A program that opens service.cc as the plug-in in its first argument.

#include <dlfcn.h>

#include <cstdio>
#include <mutex>

int main(int argc, char** argv) {
  void* plugin = dlopen(argv[1], RTLD_NOW);
  void* serve = plugin != nullptr ? dlsym(plugin, "Serve") : nullptr;
  if (serve == nullptr) {
    std::puts(dlerror());
    return 1;
  }
  const int status = reinterpret_cast<int (*)(bool)>(serve)(argc > 2);
  // Its locks still go through Weft, which must therefore stay loaded.
  dlclose(plugin);
  std::mutex mutex;
  const std::lock_guard hold(mutex);
  return status;
}
