// Channels, Select, timers and cancellation as docs/concurrency.md states them,
// with no concurrency: each command, tick and abandoned wait is one whole step.
// The model keeps every state that some order of those steps can reach.

#ifndef WEFT_TESTS_PROPERTY_MODEL_H_
#define WEFT_TESTS_PROPERTY_MODEL_H_

#include <array>
#include <compare>
#include <cstdint>
#include <deque>
#include <map>
#include <set>
#include <utility>
#include <vector>

#include "absl/status/status.h"

namespace weft::property {

using Time = int64_t;
inline constexpr Time kNever = INT64_MAX / 4;

inline constexpr int kChannels = 2;
inline constexpr int kTimers = 2;  // A Timer, then a Ticker.

struct Case {
  enum Kind : uint8_t { kRecv, kSend, kTimer, kTimeout };
  Kind kind;
  int target;  // A channel, a timer, or the length of a timeout.
};

// A Scope, and the block of its owner's that it is made in.
struct Group {
  int parent = -1;
  bool shielded = false;
  Time deadline = kNever;
};

struct Command {
  enum Kind : uint8_t { kWait, kClose, kCancel, kReset, kStop };
  int id = 0;  // Also the value that it sends.
  Kind kind = kWait;
  int target = 0;       // A group, a channel or a timer.
  Time delay = kNever;  // Of a Reset, or of a wait's own Deadline.
  bool shielded = false;
  std::vector<Case> cases{};
};

struct Result {
  Time time = 0;
  absl::StatusCode code = absl::StatusCode::kOk;
  int chosen = -1;  // The case.
  int value = -1;   // What it received, or what Stop or Reset returned.
  auto operator<=>(const Result&) const = default;
};

// What can be seen from outside, once nothing more happens at this instant.
struct Sight {
  std::map<int, Result> results;  // By command, since the last sight.
  std::array<size_t, kChannels> sizes{};
  bool operator==(const Sight&) const = default;
};

class Model {
 public:
  // Each makes the model wrong, to show that the difference gets noticed.
  enum class Flaw : uint8_t { kNone, kNewestFirst, kTicksPileUp, kShieldLeaks };

  Model(std::array<size_t, kChannels> capacities, std::vector<Group> groups,
        Flaw flaw);

  // Lets time pass, and then runs `commands` in every order.
  void Run(Time time, const std::vector<Command>& commands);

  // Keeps the states that would show `sight`. False if there is none.
  bool Narrow(const Sight& sight);

 private:
  struct State {
    struct Timer {
      Time due = kNever;
      Time period = 0;
      auto operator<=>(const Timer&) const = default;
    };

    std::set<int> pending;     // Commands that have yet to take effect.
    std::vector<int> waiting;  // In order of arrival.
    std::array<std::deque<int>, kChannels> buffers;
    std::array<bool, kChannels> closed{};
    std::array<Timer, kTimers> timers;
    std::set<int> cancelled;  // Groups.
    std::map<int, Result> results;
    auto operator<=>(const State&) const = default;
  };
  using States = std::vector<State>;

  void Settle();
  States StepsFrom(const State& state) const;
  void Obey(State state, int id, States& next) const;
  void TryCase(State state, int id, int index, States& next) const;
  void Close(State state, int channel, States& next) const;
  void Finish(State& state, int id, Result result) const;
  // The first to wait with such a case, and that case; -1 if nobody does.
  std::pair<int, int> FirstInLine(const State& state, Case wanted) const;
  bool IsCancelled(const State& state, int id) const;
  Time DeadlineOf(int id) const;

  const std::array<size_t, kChannels> capacities_;
  const std::vector<Group> groups_;
  const Flaw flaw_;
  std::map<int, Command> commands_;
  std::map<int, Time> issued_;
  Time now_ = 0;
  std::set<State> states_ = {State()};
};

}  // namespace weft::property

#endif  // WEFT_TESTS_PROPERTY_MODEL_H_
