#include "tests/bench/driver/process.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <cmath>
#include <csignal>
#include <optional>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"

namespace weft::bench {
namespace {

absl::StatusOr<pid_t> Start(std::vector<std::string>& command, int stdout_fd) {
  std::vector<char*> argv(command.size() + 1);
  std::ranges::transform(command, argv.begin(),
                         [](std::string& word) { return word.data(); });
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, stdout_fd, STDOUT_FILENO);
  pid_t pid = 0;
  const int error =
      posix_spawn(&pid, argv[0], &actions, nullptr, argv.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) return absl::ErrnoToStatus(error, command[0]);
  return pid;
}

// Empty if the end does not come within `limit`.
std::optional<std::string> ReadToEnd(int fd, absl::Duration limit) {
  using Clock = std::chrono::steady_clock;
  const Clock::time_point start = Clock::now();
  std::string text;
  for (;;) {
    const absl::Duration left = limit - absl::FromChrono(Clock::now() - start);
    if (left <= absl::ZeroDuration()) return std::nullopt;
    const timespec timeout = absl::ToTimespec(left);
    pollfd readable = {.fd = fd, .events = POLLIN, .revents = 0};
    if (ppoll(&readable, 1, &timeout, nullptr) <= 0) continue;
    std::array<char, 256> buffer{};
    const ssize_t size = read(fd, buffer.data(), buffer.size());
    if (size <= 0) return text;
    text.append(buffer.data(), static_cast<size_t>(size));
  }
}

}  // namespace

absl::StatusOr<double> RunForFigure(std::vector<std::string> command,
                                    absl::Duration limit) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) {
    return absl::ErrnoToStatus(errno, "pipe");
  }
  const absl::Cleanup close_reader = [&] { close(ends[0]); };
  const absl::StatusOr<pid_t> pid = Start(command, ends[1]);
  close(ends[1]);
  if (!pid.ok()) return pid.status();

  const std::optional<std::string> output = ReadToEnd(ends[0], limit);
  if (!output) kill(*pid, SIGKILL);
  int status = 0;
  waitpid(*pid, &status, 0);
  if (!output) {
    return absl::DeadlineExceededError(
        absl::StrCat("killed after ", absl::FormatDuration(limit)));
  }
  if (WIFSIGNALED(status)) {
    return absl::InternalError(
        absl::StrCat("died of signal ", WTERMSIG(status)));
  }
  if (WEXITSTATUS(status) != 0) {
    return absl::InternalError(
        absl::StrCat("exit status ", WEXITSTATUS(status)));
  }
  double figure = 0;
  if (!absl::SimpleAtod(*output, &figure) || !std::isfinite(figure) ||
      figure < 0) {
    return absl::InternalError(absl::StrCat(
        "printed \"", absl::CEscape(*output), "\" instead of a figure"));
  }
  return figure;
}

}  // namespace weft::bench
