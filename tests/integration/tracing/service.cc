// A service with no tracing code, and a fiber in each state. Its commands are
// lines of input. With an argument, it has a handler of its own for SIGQUIT.

#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <iostream>
#include <string>

#include "tests/integration/tracing/landmarks.h"
#include "weft/weft.h"

int main(int argc, char** /*argv*/) {
  if (argc > 1) std::signal(SIGQUIT, [](int /*signal*/) { _exit(7); });
  std::array<int, 2> ends{};
  if (pipe(ends.data()) != 0) return 1;
  const weft::Channel<int> channel(0);
  std::atomic<bool> stop = false;
  const weft::Runtime runtime({.max_procs = 1});
  for (int i = 0; i < 100; ++i) {
    weft::Go([&] { weft::test::AwaitMessage(channel); });
  }
  weft::Go({.name = "reader"}, [&] { weft::test::ReadOneByte(ends[0]); });
  weft::Go({.name = "ticker"}, [] { weft::test::TickUntilCancelled(); });
  while (weft::ReadStats().fibers_waiting < 101) usleep(1000);
  std::cout << "started\n" << std::flush;
  for (std::string command; std::getline(std::cin, command);) {
    if (command == "hog") {
      weft::Go({.name = "hog"}, [&] { weft::test::SpinUntil(stop); });
    } else if (command == "switch") {
      weft::Go([&] {
        while (!stop) weft::Yield();
      });
    } else if (command == "await-on" || command == "await-off") {
      while (weft::trace::IsEnabled() != (command == "await-on")) usleep(1000);
    }
    std::cout << command << " done\n" << std::flush;
  }
  stop = true;
  close(ends[1]);
}
