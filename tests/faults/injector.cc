#include "tests/faults/injector.h"

#include <fcntl.h>
#include <seccomp.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <new>
#include <thread>

namespace weft::test {
namespace {

constexpr unsigned kHangSeconds = 60;

void Need(bool done, const char* what) {
  if (done) return;
  std::perror(what);
  std::abort();
}

// On a thread that is older than the filter, and so not subject to it. It must
// not allocate: the caller of mmap may hold malloc's lock.
[[noreturn]] void Answer(const Fault& fault, int listener,
                         std::atomic<int64_t>& failed) {
  for (int64_t count = 1;;) {
    seccomp_notif call{};
    if (seccomp_notify_receive(listener, &call) != 0) continue;
    const bool fails =
        fault.persistent ? count >= fault.first : count == fault.first;
    seccomp_notif_resp answer = {
        .id = call.id,
        .val = 0,
        .error = fails ? -fault.error : 0,
        .flags = fails ? 0U : uint32_t{SECCOMP_USER_NOTIF_FLAG_CONTINUE}};
    // Beforehand, as the failure may end the process.
    failed += fails ? 1 : 0;
    // A call that a signal has interrupted is made again.
    if (seccomp_notify_respond(listener, &answer) == 0) ++count;
  }
}

void Inject(const Fault& fault, std::atomic<int64_t>& failed) {
  static std::atomic<int> listener = -1;
  static std::atomic<bool> started = false;
  std::thread([&] {
    started = true;
    started.notify_one();
    listener.wait(-1);
    Answer(fault, listener, failed);
  }).detach();
  started.wait(false);

  scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
  for (const std::string& call : fault.calls) {
    Need(seccomp_rule_add(filter, SCMP_ACT_NOTIFY,
                          seccomp_syscall_resolve_name(call.c_str()), 0) == 0,
         call.c_str());
  }
  Need(seccomp_load(filter) == 0, "seccomp_load");
  listener = seccomp_notify_fd(filter);
  listener.notify_one();
}

}  // namespace

Aftermath RunWithFault(const Fault& fault,
                       const std::function<int()>& subject) {
  using Count = std::atomic<int64_t>;
  void* shared = mmap(nullptr, sizeof(Count), PROT_READ | PROT_WRITE,
                      MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  std::array<int, 2> ends{};
  Need(shared != MAP_FAILED && pipe2(ends.data(), O_CLOEXEC) == 0,
       "setting up");
  Count& failed = *new (shared) Count;
  std::fflush(nullptr);
  const pid_t child = fork();
  Need(child >= 0, "fork");
  if (child == 0) {
    dup2(ends[1], STDOUT_FILENO);
    dup2(ends[1], STDERR_FILENO);
    const rlimit no_core = {0, 0};
    setrlimit(RLIMIT_CORE, &no_core);
    alarm(kHangSeconds);
    Inject(fault, failed);
    // An exception must not reach the parent's callers.
    const int code = [&]() noexcept { return subject(); }();
    std::fflush(stdout);
    _exit(code);
  }

  close(ends[1]);
  Aftermath aftermath;
  std::array<char, 4096> block{};
  for (ssize_t size = 0;
       (size = read(ends[0], block.data(), block.size())) > 0;) {
    aftermath.output.append(block.data(), size);
  }
  close(ends[0]);
  waitpid(child, &aftermath.status, 0);
  aftermath.failed_calls = failed;
  munmap(shared, sizeof(Count));
  return aftermath;
}

}  // namespace weft::test
