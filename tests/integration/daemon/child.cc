#include "tests/integration/daemon/child.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <stdexcept>
#include <string>
#include <system_error>
#include <thread>
#include <vector>

namespace weft::testing {
namespace {

void Check(bool ok, const char* call) {
  if (!ok) throw std::system_error(errno, std::generic_category(), call);
}

// The set-up may give up the right to reach the program's path, so the program
// is opened before it.
void Execute(std::vector<std::string> command, const ChildOptions& options) {
  const int program = open(command[0].c_str(), O_PATH | O_CLOEXEC);
  if (options.set_up) options.set_up();
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  std::vector<char*> words;
  words.reserve(command.size() + 1);
  for (std::string& word : command) words.push_back(word.data());
  words.push_back(nullptr);
  if (!command[0].contains('/')) {
    execvp(words[0], words.data());
  } else {
    fexecve(program, words.data(), environ);
  }
  Check(false, words[0]);
}

}  // namespace

bool Eventually(const std::function<bool()>& condition) {
  const auto end = std::chrono::steady_clock::now() + std::chrono::minutes(1);
  for (auto pause = std::chrono::milliseconds(2); !condition();) {
    if (std::chrono::steady_clock::now() > end) return false;
    std::this_thread::sleep_for(pause);
    if (pause < std::chrono::milliseconds(100)) pause *= 2;
  }
  return true;
}

Child::Child(const std::vector<std::string>& command,
             const ChildOptions& options)
    : Child([&] { Execute(command, options); },
            {.namespaces = options.namespaces}) {}

Child::Child(const std::function<void()>& body, const ChildOptions& options)
    : output_(memfd_create("output", MFD_CLOEXEC)) {
  std::array<int, 2> input{};
  Check(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, input.data()) == 0,
        "socketpair");
  Check(fcntl(output_, F_SETFL, O_APPEND) == 0, "memfd_create");
  input_ = input[1];
  std::fflush(nullptr);
  // fork takes no flags. With no stack given, clone behaves like it.
  pid_ = static_cast<pid_t>(
      syscall(SYS_clone, options.namespaces | SIGCHLD, 0, 0, 0, 0));
  if (pid_ == 0) {
    dup2(input[0], STDIN_FILENO);
    dup2(output_, STDOUT_FILENO);
    dup2(output_, STDERR_FILENO);
    try {
      if (options.set_up) options.set_up();
      prctl(PR_SET_PDEATHSIG, SIGKILL);
      body();
      while (true) pause();
    } catch (const std::exception& error) {
      std::fprintf(stderr, "%s\n", error.what());
      _exit(EXIT_FAILURE);
    }
  }
  close(input[0]);
  Check(pid_ > 0, "clone");
}

Child::~Child() {
  if (running_) Kill(SIGKILL);
  close(input_);
  close(output_);
}

void Child::Send(const std::string& text) const {
  Check(
      send(input_, text.data(), text.size(), MSG_NOSIGNAL) == std::ssize(text),
      "send");
}

std::string Child::Output() const {
  std::string text(lseek(output_, 0, SEEK_END), '\0');
  Check(pread(output_, text.data(), text.size(), 0) >= 0, "pread");
  return text;
}

std::string Child::Await(const std::string& marker) const {
  std::string text;
  size_t start = 0;
  size_t end = std::string::npos;
  Eventually([&] {
    siginfo_t ended{};
    waitid(P_PID, pid_, &ended, WEXITED | WNOHANG | WNOWAIT);
    text = Output();
    start = text.find(marker);
    end = text.find('\n', start);
    return end != std::string::npos || ended.si_pid != 0;
  });
  if (end == std::string::npos) {
    throw std::runtime_error("no \"" + marker + "\" in:\n" + text);
  }
  start += marker.size();
  return text.substr(start, end - start);
}

int Child::Wait() {
  shutdown(input_, SHUT_WR);
  int status = 0;
  waitpid(pid_, &status, 0);
  running_ = false;
  return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}

int Child::Kill(int signal) {
  kill(pid_, signal);
  return Wait();
}

bool CanMakeNamespaces() {
  return Child([] { _exit(unshare(CLONE_NEWPID | CLONE_NEWNS)); }).Wait() == 0;
}

ChildOptions InContainer() {
  return {CLONE_NEWPID | CLONE_NEWNS | CLONE_NEWNET | CLONE_NEWIPC, [] {
            mount_attr read_only{};
            read_only.attr_set = MOUNT_ATTR_RDONLY;
            read_only.propagation = MS_PRIVATE;
            if (getpid() != 1 ||
                mount_setattr(AT_FDCWD, "/", AT_RECURSIVE, &read_only,
                              sizeof(read_only)) != 0 ||
                mount("proc", "/proc", "proc", 0, nullptr) != 0) {
              _exit(1);
            }
          }};
}

void BecomeNobody() {
  constexpr uid_t kNobody = 65534;
  Check(setgid(kNobody) == 0 && setuid(kNobody) == 0, "setuid");
}

void PinTo(int cpu) {
  cpu_set_t set{};
  CPU_SET(cpu, &set);
  Check(sched_setaffinity(0, sizeof(set), &set) == 0, "sched_setaffinity");
}

std::vector<int> AllowedCpus() {
  cpu_set_t set{};
  Check(sched_getaffinity(0, sizeof(set), &set) == 0, "sched_getaffinity");
  std::vector<int> cpus;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &set)) cpus.push_back(cpu);
  }
  return cpus;
}

}  // namespace weft::testing
