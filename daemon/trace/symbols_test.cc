#include "daemon/trace/symbols.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <link.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <string>
#include <vector>

#include "daemon/trace/elf_file.h"
#include "daemon/trace/names.h"
#include "daemon/trace/testing.h"

namespace weft::daemon {
namespace {

using internal::trace::Frame;
using internal::trace::Module;
using ::testing::ElementsAre;
using ::testing::EndsWith;
using ::testing::IsEmpty;

TEST(ShortName, KeepsWhatTellsFunctionsApart) {
  for (const auto& [name, expected] :
       std::vector<std::pair<const char*, const char*>>{
           {"main", "main"},
           {"a::(anonymous namespace)::F(int) [clone .cold]", "a::F"},
           {"(anonymous namespace)::F[abi:cxx11]()", "F"},
           {"std::map<int, a::B<(1>2)> > const* a::C<int>::F<char>(void "
            "(*)(int)) const &",
            "a::C::F"},
           {"F(int) const::{lambda(auto:1&&)#2}::operator()(int) const",
            "F::{lambda#2}"},
           {"auto main::$_0::operator()<int>(int) const",
            "main::$_0::operator()"},
           {"main()::<lambda(int)> mutable", "main::{lambda}"},
           {"void F(T) [with T = int]", "F"},
           {"bool operator< <int>(A<int>, A<int>)", "operator<"},
           {"A<&B::operator> >::operator<<(int)", "A::operator<<"},
           {"A::operator&&(A) &&", "A::operator&&"},
           {"operator new(unsigned long)", "operator new"},
           {"A::my_operator(int)", "A::my_operator"},
           {"weft::Channel<>::Recv()", "weft::Channel::Recv"},
           {"Unpaired<int", "Unpaired<int"}}) {
    EXPECT_EQ(ShortName(name), expected);
  }
}

TEST(UserFrame, SkipsLibraries) {
  TraceBuilder b;
  b.Add(Module{0x10, 0x20, 0, 0, "", "/lib/libc.so.6"});
  b.Add(internal::trace::Symbol{0x11, {{"read", "", 0}}});
  std::vector<uintptr_t> stack = {
      0x11, 0x99, b.Function("Park", "external/weft/runtime/sched/park.h"),
      b.Function("weft::Sleep"), b.Function("std::invoke")};
  auto& p = b.Proc(0);
  p.Put<TraceBuilder::EventKind::kPark>(1, 1, 0, p.Stack(stack));
  stack.push_back(b.Function("weft::kv::Serve", "kv/session.cc"));
  stack.push_back(b.Function("main"));
  p.Put<TraceBuilder::EventKind::kPark>(2, 2, 0, p.Stack(stack));
  const Trace trace = b.Read(3);
  EXPECT_EQ(UserFrame(trace, 1), nullptr);
  ASSERT_NE(UserFrame(trace, 2), nullptr);
  EXPECT_EQ(UserFrame(trace, 2)->function, "weft::kv::Serve");
}

[[gnu::noinline]] void NoteCaller(uint64_t& address) {
  address = reinterpret_cast<uint64_t>(__builtin_return_address(0)) - 1;
}

constexpr int kLine = __LINE__;
[[gnu::always_inline]] inline void Inner(uint64_t& at) { NoteCaller(at); }
template <typename T>
[[gnu::noinline]] uint64_t Outer() {
  uint64_t address = 0;
  [&]() __attribute__((always_inline)) { Inner(address); }();
  return address;
}

Module ThisProgram() {
  Module module;
  dl_iterate_phdr(
      [](dl_phdr_info* info, size_t, void* bias) {
        *static_cast<uint64_t*>(bias) = info->dlpi_addr;
        return 1;
      },
      &module.bias);
  module.start = module.bias;
  module.end = module.bias + (uint64_t{1} << 30);
  module.path = std::filesystem::read_symlink("/proc/self/exe");
  module.build_id = ElfFile::Open("", module.path)->BuildId();
  return module;
}

std::vector<Frame> Lookup(pid_t pid, const Module& module) {
  Symbolizer symbolizer(pid);
  symbolizer.AddModule(module);
  return symbolizer.Lookup(Outer<std::string>()).frames;
}

TEST(Symbolizer, GivesLinesAndInlinedFrames) {
  for (const pid_t pid : {0, getpid()}) {
    const std::vector<Frame> frames = Lookup(pid, ThisProgram());
    ASSERT_EQ(frames.size(), 3);
    EXPECT_THAT(frames[0].function, EndsWith("Inner"));
    EXPECT_EQ(frames[1].function,
              "{lambda at symbols_test.cc:" + std::to_string(kLine + 5) + "}");
    EXPECT_EQ(frames[2].function, "weft::daemon::Outer");
    EXPECT_THAT((std::vector{frames[0].line, frames[1].line, frames[2].line}),
                ElementsAre(kLine + 1, kLine + 5, kLine + 5));
    for (const Frame& frame : frames) {
      EXPECT_THAT(frame.file, EndsWith("daemon/trace/symbols_test.cc"));
    }
  }
}

TEST(Symbolizer, RefusesAnotherBuild) {
  Module module = ThisProgram();
  module.build_id = "0123456789";
  EXPECT_THAT(Lookup(0, module), IsEmpty());
  EXPECT_THAT(Lookup(getpid(), module), IsEmpty());
}

TEST(Symbolizer, FindsARunningProgramWhoseFileIsNowAFifo) {
  Module module = ThisProgram();
  module.path = ::testing::TempDir() + "/fifo";
  ASSERT_EQ(mkfifo(module.path.c_str(), 0600), 0);
  EXPECT_THAT(Lookup(0, module), IsEmpty());
  EXPECT_EQ(Lookup(getpid(), module).size(), 3);
  unlink(module.path.c_str());
}

TEST(ImproveLocations, AddsLinesOrElseShortensNames) {
  TraceBuilder b;
  b.Add(ThisProgram());
  b.Add(internal::trace::Symbol{Outer<int>(), {{"Outer<>()", "", 0}}});
  b.Function("Elsewhere<>()");
  Trace trace = b.Read(1);
  ImproveLocations(trace);
  EXPECT_EQ(trace.locations.at(0).frames.at(0).line, kLine + 1);
  EXPECT_EQ(trace.locations.at(1).frames.at(0).function, "Elsewhere");
}

}  // namespace
}  // namespace weft::daemon
