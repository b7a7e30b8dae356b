// What a fiber, and each thread or process that it starts, sees of the process.

#include <aio.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <mqueue.h>
#include <netdb.h>
#include <pthread.h>
#include <sched.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <threads.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstdio>
#include <functional>
#include <map>
#include <string>
#include <thread>

#include "absl/strings/str_cat.h"
#include "runtime/interpose/loaded_objects.h"
#include "tests/support/fixture.h"

namespace weft {
namespace {

using test::RunFiber;

// The calling thread's CPU count and timer slack, by the kernel's account.
std::string DescribeThread() {
  return absl::StrCat(test::CountAllowedCpus(), " ", prctl(PR_GET_TIMERSLACK));
}

TEST(InheritanceTest, AFiberIsToldOfEveryCpu) {
  const int expected_count = test::CountAllowedCpus();
  RunFiber({}, [&] {
    cpu_set_t cpus;
    for (const pid_t thread : {0, gettid()}) {
      ASSERT_EQ(sched_getaffinity(thread, sizeof(cpus), &cpus), 0);
      EXPECT_EQ(CPU_COUNT(&cpus), expected_count);
    }
    ASSERT_EQ(pthread_getaffinity_np(pthread_self(), sizeof(cpus), &cpus), 0);
    EXPECT_EQ(CPU_COUNT(&cpus), expected_count);
    EXPECT_EQ(test::CountAllowedCpus(), 1);
  });
}

// Receives what a new thread says of itself.
class ThreadReport {
 public:
  static void Send(void* self) {
    auto& report = *static_cast<ThreadReport*>(self);
    report.description_ = DescribeThread();
    report.is_sent_ = true;
  }

  sigevent MakeEvent() {
    sigevent event{};
    event.sigev_notify = SIGEV_THREAD;
    event.sigev_value.sival_ptr = this;
    event.sigev_notify_function = [](sigval value) { Send(value.sival_ptr); };
    return event;
  }

  std::string Receive() {
    return test::Eventually([&] { return is_sent_.load(); }) ? description_
                                                             : "";
  }

 private:
  std::string description_;
  std::atomic<bool> is_sent_ = false;
};

// `start` starts a thread that sends the report, and returns what it receives.
// glibc keeps its helper threads, so each call has a process of its own.
void ExpectThreadToInherit(
    const std::function<std::string(ThreadReport&)>& start) {
  const auto run = [&] {
    const std::string expected = DescribeThread();
    RunFiber({}, [&] {
      const std::string own = DescribeThread();
      ThreadReport report;
      EXPECT_EQ(start(report), expected);
      EXPECT_EQ(DescribeThread(), own);
    });
    _exit(testing::Test::HasFailure() ? 1 : 0);
  };
  EXPECT_EXIT(run(), testing::ExitedWithCode(0), "");
}

TEST(InheritanceDeathTest, PthreadCreate) {
  ExpectThreadToInherit([](ThreadReport& report) {
    std::thread(ThreadReport::Send, &report).join();
    return report.Receive();
  });
}

constexpr const char* kThreadIsUnknown =
    "a sanitizer does not know of threads that glibc starts by itself";

TEST(InheritanceDeathTest, ThrdCreate) {
  WEFT_SKIP_IF(test::kSanitized, kThreadIsUnknown);
  ExpectThreadToInherit([](ThreadReport& report) {
    thrd_t thread{};
    const auto send = [](void* self) { return ThreadReport::Send(self), 0; };
    EXPECT_EQ(thrd_create(&thread, send, &report), thrd_success);
    thrd_join(thread, nullptr);
    return report.Receive();
  });
}

TEST(InheritanceDeathTest, TimerNotification) {
  WEFT_SKIP_IF(test::kSanitized, kThreadIsUnknown);
  ExpectThreadToInherit([](ThreadReport& report) {
    sigevent event = report.MakeEvent();
    timer_t timer{};
    EXPECT_EQ(timer_create(CLOCK_MONOTONIC, &event, &timer), 0);
    const itimerspec once = {.it_interval = {}, .it_value = {0, 1}};
    EXPECT_EQ(timer_settime(timer, 0, &once, nullptr), 0);
    return report.Receive();
  });
}

TEST(InheritanceDeathTest, MessageQueueNotification) {
  WEFT_SKIP_IF(test::IsSlow(),
               "sanitizers and qemu-user do not support mq_notify");
  const std::string name = absl::StrCat("/weft_test_", getpid());
  const mqd_t queue = mq_open(name.c_str(), O_CREAT | O_RDWR, 0600, nullptr);
  WEFT_SKIP_IF(queue < 0, "the kernel has no POSIX message queues");
  mq_unlink(name.c_str());
  ExpectThreadToInherit([&](ThreadReport& report) {
    const sigevent event = report.MakeEvent();
    EXPECT_EQ(mq_notify(queue, &event), 0);
    EXPECT_EQ(mq_send(queue, "x", 1, 0), 0);
    return report.Receive();
  });
  mq_close(queue);
}

TEST(InheritanceDeathTest, LookupNotification) {
  WEFT_SKIP_IF(test::kSanitized, kThreadIsUnknown);
  ExpectThreadToInherit([](ThreadReport& report) {
    addrinfo hints{};
    hints.ai_flags = AI_NUMERICHOST;
    gaicb request{};
    request.ar_name = "127.0.0.1";
    request.ar_request = &hints;
    gaicb* requests = &request;
    sigevent event = report.MakeEvent();
    EXPECT_EQ(getaddrinfo_a(GAI_NOWAIT, &requests, 1, &event), 0);
    return report.Receive();
  });
}

template <typename Request>
void ExpectAioToInherit(const std::function<int(Request*)>& submit) {
  ExpectThreadToInherit([&](ThreadReport& report) {
    char byte = 0;
    Request request{};
    request.aio_fildes = open("/dev/zero", O_RDWR | O_CLOEXEC);
    request.aio_lio_opcode = LIO_READ;
    request.aio_buf = &byte;
    request.aio_nbytes = 1;
    request.aio_sigevent = report.MakeEvent();
    EXPECT_EQ(submit(&request), 0);
    return report.Receive();
  });
}

TEST(InheritanceDeathTest, AioNotification) {
  WEFT_SKIP_IF(test::kSanitized, kThreadIsUnknown);
  ExpectAioToInherit<aiocb>(aio_read);
  ExpectAioToInherit<aiocb>(aio_write);
  ExpectAioToInherit<aiocb>(
      [](aiocb* request) { return aio_fsync(O_SYNC, request); });
  ExpectAioToInherit<aiocb>([](aiocb* request) {
    return lio_listio(LIO_NOWAIT, &request, 1, nullptr);
  });
  ExpectAioToInherit<aiocb64>(aio_read64);
  ExpectAioToInherit<aiocb64>(aio_write64);
  ExpectAioToInherit<aiocb64>(
      [](aiocb64* request) { return aio_fsync64(O_SYNC, request); });
  ExpectAioToInherit<aiocb64>([](aiocb64* request) {
    return lio_listio64(LIO_NOWAIT, &request, 1, nullptr);
  });
}

// Each way of starting a shell runs `command_`, which succeeds if the shell has
// the process's settings, its argument and the right environment.
class ChildProcessTest : public testing::Test {
 protected:
  static int WaitForExit(pid_t child) {
    int status = 0;
    EXPECT_EQ(waitpid(child, &status, 0), child);
    return status;
  }

  void SetUp() override { setenv("MARK", "inherited", 1); }
  void TearDown() override { unsetenv("MARK"); }

  // `expected_mark` is the value of MARK in the shell's environment.
  std::array<char*, 4> MakeArguments(const char* expected_mark) {
    command_ = absl::StrCat(
        "test \"$(/usr/bin/nproc) $(/bin/cat /proc/self/timerslack_ns) $MARK\" "
        "= '",
        settings_, " ", expected_mark, "'");
    return {shell_.data(), flag_.data(), command_.data(), nullptr};
  }

  const std::string settings_ = DescribeThread();
  std::string shell_ = "sh";
  std::string flag_ = "-c";
  std::string command_;
  std::string mark_ = "MARK=given";
  const std::array<char*, 2> environment_ = {mark_.data(), nullptr};
};

TEST_F(ChildProcessTest, EachSpawnFunction) {
  RunFiber({}, [&] {
    MakeArguments("inherited");
    EXPECT_EQ(std::system(command_.c_str()), 0);
    EXPECT_EQ(pclose(popen(command_.c_str(), "r")), 0);
    const std::array arguments = MakeArguments("given");
    for (const auto spawn : {&posix_spawn, &posix_spawnp}) {
      pid_t child = 0;
      ASSERT_EQ(spawn(&child, spawn == &posix_spawn ? "/bin/sh" : "sh", nullptr,
                      nullptr, arguments.data(), environment_.data()),
                0);
      EXPECT_EQ(WaitForExit(child), 0);
    }
  });
}

TEST_F(ChildProcessTest, EachExecFunction) {
  const int shell_fd = open("/bin/sh", O_RDONLY | O_CLOEXEC);
  char* const* const given = environment_.data();
  using Exec = std::function<void(char**)>;
  const std::map<std::string, Exec> inheriting = {
      {"execv", [](char** words) { execv("/bin/sh", words); }},
      {"execvp", [](char** words) { execvp("sh", words); }},
      {"execl",
       [](char** words) { execl("/bin/sh", "sh", "-c", words[2], nullptr); }},
      {"execlp",
       [](char** words) { execlp("sh", "sh", "-c", words[2], nullptr); }}};
  const std::map<std::string, Exec> replacing = {
      {"execve", [&](char** words) { execve("/bin/sh", words, given); }},
      {"execvpe", [&](char** words) { execvpe("sh", words, given); }},
      {"fexecve", [&](char** words) { fexecve(shell_fd, words, given); }},
      {"execveat",
       [&](char** words) { execveat(AT_FDCWD, "/bin/sh", words, given, 0); }},
      {"execle", [&](char** words) {
         execle("/bin/sh", "sh", "-c", words[2], nullptr, given);
       }}};
  RunFiber({}, [&] {
    for (const auto* functions : {&inheriting, &replacing}) {
      std::array arguments =
          MakeArguments(functions == &inheriting ? "inherited" : "given");
      for (const auto& [name, exec] : *functions) {
        // qemu-user 7.2 does not have this system call.
        if (test::IsEmulated() && name == "execveat") continue;
        // Unlike fork, it runs no handler that would do the wrapper's work.
        const pid_t child = _Fork();
        if (child == 0) {
          exec(arguments.data());
          _exit(127);
        }
        EXPECT_EQ(WaitForExit(child), 0) << name;
      }
    }
  });
  close(shell_fd);
}

TEST_F(ChildProcessTest, AFailedExecChangesNothing) {
  RunFiber({}, [&] {
    const std::string before = DescribeThread();
    EXPECT_EQ(execl("/nonexistent", "", nullptr), -1);
    EXPECT_EQ(errno, ENOENT);
    EXPECT_EQ(DescribeThread(), before);
  });
}

using ChildProcessDeathTest = ChildProcessTest;

// The parent exits at once, so nothing can be read from it afterwards.
TEST_F(ChildProcessDeathTest, ADaemonGetsTheProcesssSettings) {
  const auto run = [&] {
    // It runs before Weft's handler in the child.
    pthread_atfork(nullptr, nullptr, [] { usleep(100'000); });
    RunFiber({}, [&] {
      MakeArguments("inherited");
      command_ += " && echo settings inherited >&2";
      if (daemon(1, 1) == 0)
        execl("/bin/sh", "sh", "-c", command_.c_str(), nullptr);
    });
  };
  EXPECT_EXIT(run(), testing::ExitedWithCode(0), "settings inherited");
}

TEST(SymbolVersionTest, AnOldVersionLeadsToTheDefault) {
  void* const old_version = dlvsym(RTLD_NEXT, "posix_spawn", "GLIBC_2.2.5");
  void* const default_version = dlvsym(RTLD_NEXT, "posix_spawn", "GLIBC_2.15");
  WEFT_SKIP_IF(old_version == nullptr || test::kSanitized,
               "posix_spawn has one version here, or is intercepted");
  ASSERT_NE(old_version, default_version);
  for (void* const version : {old_version, default_version}) {
    EXPECT_EQ(internal::FindDefaultVersion(version, "posix_spawn"),
              default_version);
  }
}

}  // namespace
}  // namespace weft
