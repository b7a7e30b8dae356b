// Replaces operator new, so it is a test binary of its own.

#include <fcntl.h>
#include <unistd.h>
#include <weft/file.h>

#include <cstdlib>
#include <filesystem>
#include <functional>
#include <new>
#include <string>

#include "runtime/io/testing.h"

namespace {

// How many of this thread's allocations succeed before one throws. Negative
// for no limit.
thread_local int remaining_allocation_count = -1;

}  // namespace

// Not inline, or GCC warns that `free` does not match `new`.
[[gnu::noinline]] void* operator new(size_t size) {
  const bool is_failure = remaining_allocation_count == 0;
  if (remaining_allocation_count >= 0) --remaining_allocation_count;
  void* memory = is_failure ? nullptr : std::malloc(size);
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}
[[gnu::noinline]] void operator delete(void* memory) noexcept {
  std::free(memory);
}
[[gnu::noinline]] void operator delete(void* memory, size_t /*size*/) noexcept {
  std::free(memory);
}

namespace weft {
namespace {

// Fails each allocation of `operation` in turn, calling `prepare` before each
// attempt.
void ExpectNoDescriptorLeak(
    const std::function<absl::Status()>& operation,
    const std::function<void()>& prepare = [] {}) {
  for (int allocation_index = 0;; ++allocation_index) {
    const int64_t descriptor_count = test::OpenDescriptors();
    prepare();
    remaining_allocation_count = allocation_index;
    try {
      const absl::Status status = operation();
      remaining_allocation_count = -1;
      EXPECT_OK(status);
      EXPECT_GT(allocation_index, 0) << "the operation did not allocate";
      return;
    } catch (const std::bad_alloc&) {
      EXPECT_EQ(test::OpenDescriptors(), descriptor_count)
          << "allocation_index=" << allocation_index;
    }
  }
}

TEST(AllocationFailureTest, AcceptLeaksNoDescriptor) {
  const Listener listener = Listen("127.0.0.1:0").value();
  ExpectNoDescriptorLeak(
      [&] { return listener.Accept().status(); },
      [&] { EXPECT_OK(Connect(listener.LocalAddress()).status()); });
}

TEST(AllocationFailureTest, ConnectLeaksNoDescriptor) {
  const Listener listener = Listen("127.0.0.1:0").value();
  const Address address = listener.LocalAddress();
  ExpectNoDescriptorLeak([&] { return Connect(address).status(); });
}

TEST(AllocationFailureTest, ListenLeaksNoDescriptorOrFile) {
  const std::string path = "/tmp/weft-allocation-" + std::to_string(getpid());
  const Address address = Address::Parse("unix:" + path).value();
  ExpectNoDescriptorLeak([&] { return Listen(address).status(); });
  EXPECT_FALSE(std::filesystem::remove(path));
}

TEST(AllocationFailureTest, SocketPairLeaksNoDescriptor) {
  ExpectNoDescriptorLeak([] { return SocketPair().status(); });
}

TEST(AllocationFailureTest, AdoptLeaksNoDescriptor) {
  const auto ends = SocketPair().value();
  ExpectNoDescriptorLeak(
      [&] { return Socket::Adopt(dup(ends.first.fd())).status(); });
}

TEST(AllocationFailureTest, FileOpenLeaksNoDescriptor) {
  const std::string path = testing::TempDir() + "allocation-failure";
  ASSERT_OK(WriteFile(path, ""));  // Also opens the ring's descriptors.
  ExpectNoDescriptorLeak([&] { return File::Open(path).status(); });
}

}  // namespace
}  // namespace weft
