#ifndef WEFT_DAEMON_TOP_SCREEN_H_
#define WEFT_DAEMON_TOP_SCREEN_H_

#include <termios.h>

#include <optional>
#include <string>

#include "absl/time/time.h"

namespace weft::daemon {

// Takes over the terminal on standard output, and gives it back when destroyed.
// From then on, the signals that end a program only end a Wait.
class Screen {
 public:
  Screen();
  Screen(const Screen&) = delete;
  Screen& operator=(const Screen&) = delete;
  ~Screen();

  // Replaces what is shown with as many lines of `text` as fit.
  static void Draw(const std::string& text);

  // Returns false if the user has asked to quit.
  bool Wait(absl::Duration duration) const;

 private:
  std::optional<termios> keyboard_;  // As it was, if there is one.
  int signals_ = -1;
};

}  // namespace weft::daemon

#endif  // WEFT_DAEMON_TOP_SCREEN_H_
