#include "runtime/inspect/function_names.h"

#include <dlfcn.h>
#include <sys/resource.h>

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "gmock/gmock.h"
#include "tests/support/build.h"

namespace weft::internal {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using Names = std::vector<std::string>;

constexpr const char* kUnread = "(unread)";

template <typename T>
uint64_t AddressOf(T* code) {
  return reinterpret_cast<uintptr_t>(code);
}

Names NamesOf(const std::vector<uint64_t>& addresses) {
  const Symbols symbols = NameFamiliarAddresses(addresses);
  Names names;
  for (const uint64_t address : addresses) {
    const auto found = symbols.find(address);
    names.push_back(found == symbols.end() ? kUnread
                    : found->second.frames.empty()
                        ? ""
                        : found->second.frames[0].function);
  }
  return names;
}

int Untagged(int number) { return 3 * number + 1; }
std::string Tagged() { return "its name has an ABI tag"; }

// Loads a copy, so that a test may replace the file.
class Plugin {
 public:
  static std::string Path() { return testing::TempDir() + "plugin.so"; }
  static void Install(const std::string& name) {
    std::filesystem::remove(Path());
    std::filesystem::copy_file("runtime/inspect/" + name + ".so", Path());
  }

  explicit Plugin(const std::string& name) {
    Install(name);
    library_.reset(dlopen(Path().c_str(), RTLD_NOW));
  }

  uint64_t address() const {
    return AddressOf(reinterpret_cast<const void* (*)()>(
        dlsym(library_.get(), "AddressOfFunction"))());
  }

 private:
  std::unique_ptr<void, int (*)(void*)> library_{nullptr, dlclose};
};

TEST(FunctionNames, ComeFromEachModule) {
  const Plugin plugin("First");
  const uint64_t own = AddressOf(&Untagged);
  const std::vector<uint64_t> addresses = {
      plugin.address(), own + 1, own, 1, own, AddressOf(&Tagged)};
  const char* name = "weft::internal::(anonymous namespace)::Untagged()";
  for (int pass = 0; pass < 2; ++pass) {
    EXPECT_THAT(NamesOf(addresses),
                ElementsAre("plugin::First()", name, name, kUnread, name,
                            HasSubstr("::Tagged")));
  }
}

TEST(FunctionNames, IncludeTheKernelsLibrary) {
  void* vdso = dlopen("linux-vdso.so.1", RTLD_NOW | RTLD_NOLOAD);
  WEFT_SKIP_IF(vdso == nullptr, "this process has no vDSO");
  void* function = dlsym(vdso, "__vdso_clock_gettime");
  if (function == nullptr) function = dlsym(vdso, "__kernel_clock_gettime");
  EXPECT_THAT(NamesOf({AddressOf(function)}),
              ElementsAre(HasSubstr("clock_gettime")));
}

TEST(FunctionNames, FollowALibraryThatTakesAnothersPlace) {
  for (const std::string name : {"First", "Later"}) {
    EXPECT_THAT(NamesOf({Plugin(name).address()}),
                ElementsAre("plugin::" + name + "()"));
  }
}

TEST(FunctionNames, NeverComeFromANewerFile) {
  WEFT_SKIP_IF(test::IsEmulated(), "the emulator's mappings are not ours");
  const Plugin plugin("First");
  Plugin::Install("Later");
  EXPECT_THAT(NamesOf({plugin.address()}), ElementsAre(kUnread));
}

TEST(FunctionNames, ReturnWithTheDescriptors) {
  const Plugin plugin("First");
  rlimit usual{};
  ASSERT_EQ(getrlimit(RLIMIT_NOFILE, &usual), 0);
  const rlimit none = {0, usual.rlim_max};
  ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &none), 0);
  const Names starved = NamesOf({plugin.address()});
  ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &usual), 0);
  EXPECT_THAT(starved, ElementsAre(kUnread));
  EXPECT_THAT(NamesOf({plugin.address()}), ElementsAre("plugin::First()"));
}

}  // namespace
}  // namespace weft::internal
