#include "daemon/top/screen.h"

#include <poll.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <termios.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstddef>
#include <ctime>
#include <iostream>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/time/time.h"

namespace weft::daemon {
namespace {

// The alternate screen, with no cursor and no wrapping of long lines.
constexpr const char* kEnter = "\033[?1049h\033[?25l\033[?7l";
constexpr const char* kLeave = "\033[?7h\033[?25h\033[?1049l";
constexpr const char* kHome = "\033[H";
constexpr const char* kEndLine = "\033[K\n";
constexpr const char* kEndScreen = "\033[J";

}  // namespace

Screen::Screen() {
  sigset_t endings;
  sigemptyset(&endings);
  for (const int ending : {SIGHUP, SIGINT, SIGQUIT, SIGTERM}) {
    sigaddset(&endings, ending);
  }
  signals_ = signalfd(-1, &endings, SFD_CLOEXEC);
  if (signals_ >= 0) pthread_sigmask(SIG_BLOCK, &endings, nullptr);

  if (termios mode{}; tcgetattr(STDIN_FILENO, &mode) == 0) {
    keyboard_ = mode;
    mode.c_lflag &= ~static_cast<tcflag_t>(ICANON | ECHO);
    mode.c_cc[VMIN] = 1;
    // Suspending would leave the shell on this screen.
    mode.c_cc[VSUSP] = _POSIX_VDISABLE;
    tcsetattr(STDIN_FILENO, TCSANOW, &mode);
  }
  std::cout << kEnter << std::flush;
}

Screen::~Screen() {
  std::cout << kLeave << std::flush;
  if (keyboard_) tcsetattr(STDIN_FILENO, TCSANOW, &*keyboard_);
  close(signals_);
}

void Screen::Draw(const std::string& text) {
  std::vector<std::string> lines = absl::StrSplit(text, '\n');
  winsize size{};
  ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
  if (size.ws_row > 0 && lines.size() > size.ws_row) {
    const size_t hidden = lines.size() - size.ws_row;
    lines.resize(size.ws_row);
    lines.back() = absl::StrCat(hidden, " more lines; --pid shows fewer");
  }
  std::cout << kHome << absl::StrJoin(lines, kEndLine) << kEndScreen
            << std::flush;
}

bool Screen::Wait(absl::Duration duration) const {
  std::array<pollfd, 2> sources = {
      {{signals_, POLLIN, 0}, {keyboard_ ? STDIN_FILENO : -1, POLLIN, 0}}};
  const timespec timeout = absl::ToTimespec(duration);
  if (ppoll(sources.data(), sources.size(), &timeout, nullptr) <= 0)
    return true;
  if (sources[0].revents != 0) return false;
  // Any other key refreshes the view.
  char key = 0;
  return read(STDIN_FILENO, &key, 1) == 1 && key != 'q' && key != 'Q';
}

}  // namespace weft::daemon
