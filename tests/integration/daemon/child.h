#ifndef WEFT_TESTS_INTEGRATION_DAEMON_CHILD_H_
#define WEFT_TESTS_INTEGRATION_DAEMON_CHILD_H_

#include <sys/types.h>

#include <functional>
#include <string>
#include <vector>

namespace weft::testing {

// Polls for up to a minute, which only a failure takes.
bool Eventually(const std::function<bool()>& condition);

struct ChildOptions {
  int namespaces = 0;              // CLONE_NEW* flags.
  std::function<void()> set_up{};  // Runs in the child, first.
};

// A process that is killed with this object, or with its parent. The parent
// must have only one thread. Failures throw std::runtime_error.
class Child {
 public:
  explicit Child(const std::vector<std::string>& command,
                 const ChildOptions& options = {});
  // Runs `body` in a copy of this process, which then waits to be killed.
  explicit Child(const std::function<void()>& body,
                 const ChildOptions& options = {});
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  pid_t pid() const { return pid_; }

  // Writes to its standard input.
  void Send(const std::string& text) const;
  // Its standard output and error so far.
  std::string Output() const;
  // Waits for a line that contains `marker`, and returns the rest of the line.
  std::string Await(const std::string& marker) const;

  // Closes its input and returns its exit code, or minus the fatal signal.
  int Wait();
  int Kill(int signal);

 private:
  pid_t pid_ = 0;
  bool running_ = true;
  int input_ = -1;
  int output_ = -1;
};

// Whether this user may give a Child new PID and mount namespaces.
bool CanMakeNamespaces();
// As PID 1 with its own /proc and network, and nowhere to leave a file.
ChildOptions InContainer();

// For ChildOptions::set_up.
void BecomeNobody();
void PinTo(int cpu);

std::vector<int> AllowedCpus();

}  // namespace weft::testing

#endif  // WEFT_TESTS_INTEGRATION_DAEMON_CHILD_H_
