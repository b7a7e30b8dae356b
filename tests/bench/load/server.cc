#include "tests/bench/load/server.h"

#include <sched.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <ctime>
#include <vector>

#include "absl/strings/numbers.h"
#include "tests/bench/common/contestant.h"

namespace weft::bench {

void ConfineTo(int cpu) {
  cpu_set_t only;
  CPU_ZERO(&only);
  CPU_SET(cpu, &only);
  Require(sched_setaffinity(0, sizeof(only), &only) == 0, "pinning works");
}

Server::Server(const char* program, const char* workload) {
  cpu_set_t allowed;
  sched_getaffinity(0, sizeof(allowed), &allowed);
  std::vector<int> cpus;
  for (int each = 0; each < CPU_SETSIZE; ++each) {
    if (CPU_ISSET(each, &allowed)) cpus.push_back(each);
  }
  Require(cpus.size() > 1, "there is a second CPU for the load");
  cpu = cpus.back();
  load_cpu = cpus[cpus.size() - 2];
  std::array<int, 2> output{};
  Require(pipe(output.data()) == 0 && (pid = fork()) >= 0, "fork works");
  if (pid == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    ConfineTo(cpu);
    dup2(output[1], STDOUT_FILENO);
    execl(program, program, workload, "1", nullptr);
    _exit(1);
  }
  ConfineTo(load_cpu);
  close(output[1]);
  std::array<char, 16> line{};
  Require(read(output[0], line.data(), line.size() - 1) > 0 &&
              absl::SimpleAtoi(line.data(), &port),
          "the server prints its port");
}

Server::~Server() {
  kill(pid, SIGKILL);
  waitpid(pid, nullptr, 0);
}

Micros Server::CpuTime() const {
  clockid_t clock = 0;
  timespec time{};
  Require(
      clock_getcpuclockid(pid, &clock) == 0 && clock_gettime(clock, &time) == 0,
      "the server's CPU time can be read");
  return std::chrono::seconds(time.tv_sec) +
         std::chrono::nanoseconds(time.tv_nsec);
}

}  // namespace weft::bench
