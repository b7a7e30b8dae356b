#include "tests/differential/supervisor.h"

#include <poll.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <ctime>
#include <filesystem>
#include <fstream>
#include <new>
#include <string>
#include <system_error>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "tests/differential/child.h"
#include "tests/differential/run_limits.h"

namespace weft::differential {
namespace {

constexpr int kMaxFiberRunCount = 5;

std::string GetTaskDirectory(pid_t pid) {
  return absl::StrCat("/proc/", pid, "/task");
}

absl::StatusOr<int64_t> CountThreads(pid_t pid) {
  const std::string directory = GetTaskDirectory(pid);
  struct stat attributes;
  if (stat(directory.c_str(), &attributes) != 0) {
    return absl::ErrnoToStatus(errno, directory);
  }
  // A directory has two links, and one more for each subdirectory.
  return static_cast<int64_t>(attributes.st_nlink) - 2;
}

bool AreAllThreadsAsleep(pid_t pid) {
  std::error_code error;
  for (std::filesystem::directory_iterator task(GetTaskDirectory(pid), error);
       task != std::default_sentinel; task.increment(error)) {
    std::string line;
    std::getline(std::ifstream(task->path() / "stat"), line);
    // The state follows the parenthesised name. An exited thread has no line.
    const size_t name_end = line.rfind(") ");
    if (name_end == std::string::npos || line[name_end + 2] != 'S')
      return false;
  }
  return !error;
}

// Zero if the process has exited.
absl::Duration GetCpuTime(pid_t pid) {
  clockid_t clock;
  timespec time = {};
  if (clock_getcpuclockid(pid, &clock) == 0) clock_gettime(clock, &time);
  return absl::DurationFromTimespec(time);
}

// Samples the child until it exits or fails a check, and returns its peak
// thread count.
absl::StatusOr<int64_t> MonitorChild(pid_t pid, const Program& program,
                                     const ChildState& state) {
  pollfd exit_event = {static_cast<int>(syscall(SYS_pidfd_open, pid, 0)),
                       POLLIN, 0};
  if (exit_event.fd < 0) return absl::ErrnoToStatus(errno, "pidfd_open");
  const absl::Cleanup close_pidfd = [&] { close(exit_event.fd); };

  const auto start = std::chrono::steady_clock::now();
  const timespec interval = absl::ToTimespec(kSampleInterval);
  StallDetector stall_detector;
  int64_t peak_thread_count = 0;
  int64_t last_step_count = 0;
  while (ppoll(&exit_event, 1, &interval, nullptr) <= 0) {
    const absl::StatusOr<int64_t> thread_count = CountThreads(pid);
    if (!thread_count.ok()) return thread_count.status();
    peak_thread_count = std::max(peak_thread_count, *thread_count);
    const absl::Duration elapsed =
        absl::FromChrono(std::chrono::steady_clock::now() - start);
    const int64_t proc_count = state.proc_count;
    const int64_t limit = GetThreadLimit(program, proc_count, elapsed);
    if (proc_count > 0 && *thread_count > limit) {
      return absl::InternalError(absl::StrFormat(
          "thread pile-up: %d threads after %.1f s on %d Ps, over the limit of "
          "%d",
          *thread_count, absl::ToDoubleSeconds(elapsed), proc_count, limit));
    }

    // The CPU time is read first, so that a delay here cannot add CPU time
    // without its steps.
    const absl::Duration cpu_time = GetCpuTime(pid);
    int64_t step_count = state.progress.CountSteps();
    // During shutdown, each thread that has exited is a step.
    if (state.has_result) step_count += peak_thread_count - *thread_count;
    // Reading every thread's state is slow, and matters only with no progress.
    const bool is_asleep =
        step_count == last_step_count && AreAllThreadsAsleep(pid);
    last_step_count = step_count;
    const absl::Status status =
        stall_detector.AddSample({step_count, cpu_time, is_asleep});
    if (!status.ok()) {
      return absl::InternalError(
          absl::StrCat(status.message(), ", with ", *thread_count, " threads"));
    }
  }
  return peak_thread_count;
}

absl::StatusOr<Measurement> RunInChild(const Program& program,
                                       BackendKind backend) {
  void* memory = mmap(nullptr, sizeof(ChildState), PROT_READ | PROT_WRITE,
                      MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) return absl::ErrnoToStatus(errno, "mmap");
  const absl::Cleanup unmap = [&] { munmap(memory, sizeof(ChildState)); };
  ChildState& state = *new (memory) ChildState;

  // Otherwise the child could write the parent's buffered output again.
  std::fflush(nullptr);
  const pid_t pid = fork();
  if (pid < 0) return absl::ErrnoToStatus(errno, "fork");
  if (pid == 0) RunChild(program, backend, state);

  const absl::StatusOr<int64_t> peak_thread_count =
      MonitorChild(pid, program, state);
  if (!peak_thread_count.ok()) kill(pid, SIGKILL);
  int wait_status = 0;
  if (waitpid(pid, &wait_status, 0) < 0) {
    return absl::ErrnoToStatus(errno, "waitpid");
  }
  if (!peak_thread_count.ok()) return peak_thread_count.status();
  if (WIFSIGNALED(wait_status)) {
    return absl::InternalError(absl::StrCat(
        "crash: terminated by SIG", sigabbrev_np(WTERMSIG(wait_status))));
  }
  if (wait_status != 0 || !state.has_result) {
    return absl::InternalError(
        absl::StrCat("early exit with status ", WEXITSTATUS(wait_status)));
  }
  return Measurement{state.result, state.run_time, *peak_thread_count};
}

std::string FormatResult(const Result& result) {
  return absl::StrFormat("%d values with checksum %016x", result.value_count,
                         result.checksum);
}

}  // namespace

absl::StatusOr<Comparison> CompareBackends(const Program& program) {
  const auto threads = RunInChild(program, BackendKind::kThreads);
  if (!threads.ok()) {
    return absl::InternalError(
        absl::StrCat("on threads: ", threads.status().message()));
  }
  // Each run on fibers tests another schedule against the same reference.
  absl::Duration remaining_time = threads->run_time;
  for (int run_count = 1;; ++run_count) {
    const auto fibers = RunInChild(program, BackendKind::kFibers);
    if (!fibers.ok()) {
      return absl::InternalError(
          absl::StrCat("on fibers: ", fibers.status().message()));
    }
    if (fibers->result != threads->result) {
      return absl::InternalError(absl::StrFormat(
          "wrong result: %s on fibers, %s on threads",
          FormatResult(fibers->result), FormatResult(threads->result)));
    }
    remaining_time -= fibers->run_time;
    if (run_count == kMaxFiberRunCount || remaining_time < fibers->run_time) {
      return Comparison{*threads, *fibers};
    }
  }
}

}  // namespace weft::differential
