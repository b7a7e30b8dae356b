#include <seccomp.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <termios.h>
#include <unistd.h>
#include <weft/file.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstdlib>
#include <functional>
#include <string>
#include <vector>

#include "runtime/io/testing.h"
#include "runtime/io/uring.h"

namespace weft {
namespace {

using internal::WaitReason;

using FileTest = test::AtEachProcCount;
WEFT_AT_EACH_PROC_COUNT(FileTest);

constexpr int kReaders = test::Scaled(10'000);

std::string Path(const char* name) { return testing::TempDir() + name; }

std::string MakeFifo(const std::string& name) {
  std::string path = Path(name.c_str());
  unlink(path.c_str());
  mkfifo(path.c_str(), 0600);
  return path;
}

// Reads from a pipe wait for as long as the test likes.
File OpenPipe(int flags = 0) {
  return File::Open(MakeFifo("pipe"), O_RDWR | flags).value();
}

// File uses the ring only for reads that a test cannot keep waiting.
IoResult ReadThroughRing(const File& pipe, std::span<char> buffer) {
  io_uring_sqe entry{};
  io_uring_prep_read(&entry, pipe.fd(), buffer.data(), buffer.size(), 0);
  const absl::StatusOr<int> count = internal::Uring::Get()->Run(entry);
  EXPECT_GE(count.value_or(0), 0);
  return {static_cast<size_t>(count.value_or(0)), count.status()};
}

void DropFromCache(const File& file) {
  EXPECT_OK(file.Sync());
  posix_fadvise(file.fd(), 0, 0, POSIX_FADV_DONTNEED);
}

void ReadAndWrite(const std::string& path, int flags = 0) {
  const File file =
      File::Open(path, O_RDWR | O_CREAT | O_TRUNC | flags).value();
  EXPECT_EQ(fcntl(file.fd(), F_GETFD), FD_CLOEXEC);
  EXPECT_EQ(file.Write({"one\n", "", "two\n"}).count, 8);
  EXPECT_OK(file.WriteAt("ON", 0).status);
  EXPECT_OK(file.Write("end").status);
  EXPECT_EQ(file.Size().value(), 11);
  DropFromCache(file);

  std::string buffer(10, '.');
  const IoResult read = file.ReadAt(buffer, 4);
  EXPECT_EQ(read.count, 7);
  EXPECT_EQ(read.status, EndOfStream());
  EXPECT_EQ(buffer, "two\nend...");
  DropFromCache(file);
  EXPECT_EQ(ReadFile(path).value(), "ONe\ntwo\nend");
  EXPECT_FAILS(file.ReadAt(buffer, -1).status, kInvalidArgument, "negative");
  EXPECT_OK(file.Close());
  EXPECT_FAILS(file.ReadAt(buffer, 0).status, kOutOfRange, "closed");
}

void Basics() {
  ReadAndWrite(Path("plain"));
  ReadAndWrite(Path("synchronous"), O_DSYNC);
  const int memory = memfd_create("test", 0);
  ReadAndWrite("/proc/self/fd/" + std::to_string(memory));
  close(memory);
  EXPECT_THAT(ReadFile("/proc/self/maps").value(),
              testing::HasSubstr("[stack]"));
  EXPECT_FAILS(ReadFile("/absent").status(), kNotFound,
               "open /absent: No such");
  EXPECT_FAILS(ReadFile("/").status(), kFailedPrecondition, "Is a directory");
  EXPECT_FAILS(WriteFile("/dev/full", "x"), kResourceExhausted, "No space");

  signal(SIGPIPE, SIG_DFL);
  const File pipe = OpenPipe();
  const File writer = File::Open(Path("pipe"), O_WRONLY).value();
  std::string buffer(1, '\0');
  {
    const Deadline limit(absl::Milliseconds(10));
    EXPECT_FAILS(pipe.Read(buffer).status(), kDeadlineExceeded, "");
  }
  EXPECT_OK(writer.Write("not lost").status);
  EXPECT_EQ(test::ReadOnce(pipe), "not lost");
  EXPECT_OK(pipe.Close());
  EXPECT_FAILS(writer.Write("x").status, kFailedPrecondition, "Broken pipe");
}

// More than a FIFO or a terminal buffers.
constexpr size_t kLargeSize = 1 << 20;
constexpr absl::Duration kHangTimeout = absl::Seconds(20);
constexpr char kNoTerminals[] = "/dev/ptmx cannot be opened";

// What is written to `writer` can be read from `reader`.
void ExpectLargeWriteWaits(const File& writer, const File& reader) {
  const std::string text = test::Pattern(kLargeSize);
  IoResult first_part;
  {
    const Deadline timeout(absl::Milliseconds(20));
    first_part = writer.Write(text);
  }
  ASSERT_PRED3(test::Fails, first_part.status,
               absl::StatusCode::kDeadlineExceeded, "");
  Task<IoResult> rest =
      Spawn([&] { return writer.Write(text.substr(first_part.count)); });
  std::string received(text.size(), '\0');
  EXPECT_OK(reader.ReadFull(received).status);
  EXPECT_OK(rest.Join().status);
  EXPECT_TRUE(received == text);
}

void CheckTerminal() {
  const Deadline timeout(kHangTimeout);
  const File master = File::Open("/dev/ptmx", O_RDWR | O_NOCTTY).value();
  std::array<char, 64> name{};
  ASSERT_EQ(unlockpt(master.fd()), 0);
  ASSERT_EQ(ptsname_r(master.fd(), name.data(), name.size()), 0);
  const File terminal = File::Open(name.data(), O_RDWR | O_NOCTTY).value();
  termios settings{};
  ASSERT_EQ(tcgetattr(terminal.fd(), &settings), 0);
  cfmakeraw(&settings);
  ASSERT_EQ(tcsetattr(terminal.fd(), TCSANOW, &settings), 0);

  Task<std::string> reader = Spawn([&] { return test::ReadOnce(terminal); });
  EXPECT_OK(Sleep(absl::Milliseconds(20)));
  ASSERT_OK(terminal.Write("?").status);
  EXPECT_EQ(test::ReadOnce(master), "?");
  ExpectLargeWriteWaits(terminal, master);
  EXPECT_OK(master.Write("!").status);
  EXPECT_EQ(reader.Join(), "!");
  EXPECT_EQ(fcntl(terminal.fd(), F_GETFL) & O_NONBLOCK, 0);
}

void CheckFullFifo() {
  const Deadline timeout(kHangTimeout);
  for (const int flags : {O_NONBLOCK, 0}) {
    const File pipe = OpenPipe(flags);
    ExpectLargeWriteWaits(pipe, pipe);
    EXPECT_EQ(fcntl(pipe.fd(), F_GETFL) & O_NONBLOCK, flags);
  }
}

// Each fiber reads its own block, which is not in the page cache.
void ManyReaders() {
  constexpr size_t kBlock = 1024;
  const std::string text = test::Pattern(kReaders * kBlock);
  ASSERT_OK(WriteFile(Path("blocks"), text));
  const File file = File::Open(Path("blocks")).value();
  DropFromCache(file);
  posix_fadvise(file.fd(), 0, 0, POSIX_FADV_RANDOM);
  std::string got(text.size(), '\0');
  Scope readers;
  for (size_t at = 0; at < text.size(); at += kBlock) {
    readers.Spawn(
        [&, at] { return file.ReadAt({&got[at], kBlock}, at).status; });
  }
  EXPECT_OK(readers.Join());
  EXPECT_TRUE(got == text);
  EXPECT_LT(test::ProcessStatus("Threads"), 200);
}

internal::FileEngine PublishedEngine() {
  return static_cast<internal::FileEngine>(
      test::Segment().process.file_engine.Get());
}

TEST_P(FileTest, ReadsAndWrites) { Run(Basics); }

TEST_P(FileTest, WritesToATerminalBesideAnIdleRead) {
  WEFT_SKIP_IF(!File::Open("/dev/ptmx", O_RDWR | O_NOCTTY).ok(), kNoTerminals);
  Run(CheckTerminal);
}

TEST_P(FileTest, WaitsForRoomInAFullFifo) { Run(CheckFullFifo); }

TEST_P(FileTest, CloseEndsAnIdleReadOfAFifo) {
  Run([] {
    const Deadline timeout(kHangTimeout);
    const File pipe = OpenPipe();
    Task<std::string> reader = Spawn([&] { return test::ReadOnce(pipe); });
    EXPECT_OK(Sleep(absl::Milliseconds(20)));
    EXPECT_OK(pipe.Close());
    EXPECT_EQ(reader.Join(), "the file is closed");
  });
}

TEST_P(FileTest, FifosThatWaitForAPeerDoNotBlockOtherCalls) {
  constexpr int kFifoCount = 40;  // Above the limit on blocking calls.
  Run([] {
    const Deadline timeout(kHangTimeout);
    std::vector<std::string> paths;
    Scope readers;
    for (int i = 0; i < kFifoCount; ++i) {
      paths.push_back(MakeFifo("fifo" + std::to_string(i)));
      readers.Spawn(
          [path = paths.back()] { return File::Open(path).status(); });
    }
    EXPECT_OK(Sleep(absl::Milliseconds(100)));
    for (const std::string& path : paths) {
      ASSERT_OK(File::Open(path, O_WRONLY).status());
    }
    EXPECT_OK(readers.Join());
  });
}

TEST(PlainThreadFileTest, RejectsAnOffsetThatTheKernelWouldIgnore) {
  const std::string path = Path("append");
  ASSERT_OK(WriteFile(path, "abc"));
  const File file = File::Open(path, O_RDWR | O_APPEND).value();
  EXPECT_FAILS(file.WriteAt("X", 0).status, kFailedPrecondition, "O_APPEND");
  EXPECT_OK(file.Write("d").status);
  EXPECT_EQ(ReadFile(path).value(), "abcd");

  const File pipe = OpenPipe();
  EXPECT_OK(pipe.Write("x").status);
  char byte = 0;
  EXPECT_FAILS(pipe.WriteAt("x", 1).status, kInvalidArgument, "Illegal seek");
  EXPECT_FAILS(pipe.ReadAt({&byte, 1}, 1).status, kInvalidArgument,
               "Illegal seek");
}

TEST(PlainThreadFileTest, NeedsNoRuntime) { Basics(); }

TEST(ManyFileReadsTest, EachGetsItsOwnBytes) {
  test::RunFiber({.max_procs = 2}, ManyReaders);
}

TEST_P(FileTest, TenThousandReadsWaitAtOnceOnFewThreads) {
  if (FileEngineName() != "io_uring") GTEST_SKIP() << "io_uring is forbidden";
  Run([] {
    EXPECT_EQ(PublishedEngine(), internal::FileEngine::kNone);
    const File pipe = OpenPipe();
    EXPECT_EQ(PublishedEngine(), internal::FileEngine::kIoUring);
    std::atomic<int> served = 0;
    std::atomic<int> cancelled = 0;
    const auto read = [&] {
      char byte = 0;
      const IoResult result = ReadThroughRing(pipe, {&byte, 1});
      served += result.count;
      cancelled += absl::IsCancelled(result.status);
    };
    Scope kept;
    Scope dropped;
    for (int i = 0; i < kReaders; ++i)
      (i % 10 == 0 ? dropped : kept).Spawn(read);
    test::AwaitParked(kReaders, WaitReason::kFile);
    EXPECT_LT(test::ProcessStatus("Threads"), 100);
    dropped.Cancel();
    EXPECT_OK(dropped.Join());
    EXPECT_EQ(cancelled, kReaders / 10);
    // A cancelled read that was still armed would take some of these.
    const std::string bytes(kReaders - cancelled, 'x');
    EXPECT_EQ(write(pipe.fd(), bytes.data(), bytes.size()), bytes.size());
    EXPECT_OK(kept.Join());
    EXPECT_EQ(served, bytes.size());
  });
}

TEST_P(FileTest, DeadlinesRacingWithDataLoseNoBytes) {
  Run([] {
    const File pipe = OpenPipe();
    const std::string text = test::Pattern(500);
    Task<> writer = Spawn([&] {
      for (const char& byte : text) {
        EXPECT_EQ(write(pipe.fd(), &byte, 1), 1);
        EXPECT_OK(Sleep(absl::Microseconds(100)));
      }
    });
    std::string got(text.size(), '\0');
    for (size_t count = 0, round = 0; count < got.size(); ++round) {
      const Deadline limit(absl::Microseconds(round % 200));
      const std::span<char> rest = std::span(got).subspan(count);
      const bool uses_ring = count % 2 == 0 && FileEngineName() == "io_uring";
      count += uses_ring ? ReadThroughRing(pipe, rest).count
                         : pipe.ReadFull(rest).count;
    }
    EXPECT_EQ(got, text);
    writer.Join();
  });
}

// For a death test's process. Makes the system call `call` return -`error` if
// its arguments match `conditions`, runs `body` on a fiber, and exits.
[[noreturn]] void RunWithFilter(int call, int error,
                                const std::vector<scmp_arg_cmp>& conditions,
                                const std::function<void()>& body) {
  scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
  EXPECT_EQ(seccomp_rule_add_array(filter, SCMP_ACT_ERRNO(error), call,
                                   conditions.size(), conditions.data()),
            0);
  EXPECT_EQ(seccomp_load(filter), 0);
  seccomp_release(filter);
  test::RunFiber({.max_procs = 2}, body);
  const testing::TestResult& result =
      *testing::UnitTest::GetInstance()->current_test_info()->result();
  for (int i = 0; i < result.total_part_count(); ++i) {
    std::cerr << result.GetTestPartResult(i);
  }
  std::_Exit(result.Failed() ? 1 : 0);
}

[[noreturn]] void WithoutIoUring(int call, int error) {
  RunWithFilter(call, error, {}, [&] {
    Basics();
    if (error == ENOSYS) ManyReaders();
    EXPECT_EQ(FileEngineName(), "blocking");
    EXPECT_EQ(PublishedEngine(), internal::FileEngine::kBlocking);
  });
}

TEST(ForbiddenRingTest, WaitsForRoomInAFullFifo) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(RunWithFilter(SCMP_SYS(io_uring_setup), EPERM, {}, CheckFullFifo),
              testing::ExitedWithCode(0), "");
}

TEST(ForbiddenRingTest, WritesToATerminalBesideAnIdleRead) {
  WEFT_SKIP_IF(!File::Open("/dev/ptmx", O_RDWR | O_NOCTTY).ok(), kNoTerminals);
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(RunWithFilter(SCMP_SYS(io_uring_setup), EPERM, {}, CheckTerminal),
              testing::ExitedWithCode(0), "");
}

// The filter makes every preadv2 with RWF_NOWAIT return 0, as Linux 5.9 and
// 5.10 can before the end of a file.
TEST(NowaitReadTest, AFalseEndOfFileTruncatesNothing) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const scmp_arg_cmp has_nowait = {5, SCMP_CMP_MASKED_EQ, RWF_NOWAIT,
                                   RWF_NOWAIT};
  EXPECT_EXIT(RunWithFilter(SCMP_SYS(preadv2), 0, {has_nowait},
                            [] { ReadAndWrite(Path("nowait")); }),
              testing::ExitedWithCode(0), "");
}

TEST(ForbiddenRingTest, FilesStillWorkAndTheCounterSaysHow) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const testing::ExitedWithCode passed(0);
  for (const int error : {EPERM, ENOSYS, ENOMEM}) {
    EXPECT_EXIT(WithoutIoUring(SCMP_SYS(io_uring_setup), error), passed, "");
  }
  EXPECT_EXIT(WithoutIoUring(SCMP_SYS(io_uring_enter), EPERM), passed, "");
}

}  // namespace
}  // namespace weft
