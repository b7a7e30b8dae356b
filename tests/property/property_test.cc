// Random commands race on the real primitives, on a virtual clock. After each
// batch, some order of the model's steps must give the same results at the same
// instants. Everything happens at even nanoseconds, and is looked at on the odd
// ones; delays are so short that timers, deadlines and commands often coincide.

#include <chrono>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "gmock/gmock.h"
#include "runtime/base/races.h"
#include "tests/property/model.h"
#include "weft/testing.h"
#include "weft/weft.h"

namespace weft::property {
namespace {

using std::chrono::nanoseconds;

constexpr int kGroups = 5;
constexpr int kBatches = 24;
constexpr size_t kMostWaiting = 6;

int Below(int bound) { return static_cast<int>(testing::RandomBelow(bound)); }
bool OneIn(int count) { return Below(count) == 0; }
int AnyDelay() { return 2 + 2 * Below(5); }

Command AnyCommand(int id, bool may_wait) {
  const int roll = may_wait ? Below(100) : Below(25);
  if (roll < 1) return {id, Command::kClose, Below(kChannels)};
  if (roll < 5) return {id, Command::kCancel, Below(kGroups)};
  if (roll < 10) return {id, Command::kStop, Below(kTimers)};
  if (roll < 25) return {id, Command::kReset, Below(kTimers), AnyDelay()};
  Command wait = {id, Command::kWait, Below(kGroups),
                  OneIn(2) ? AnyDelay() : kNever};
  // A shielded wait needs a limit, as the last cancellation cannot end it.
  wait.shielded = wait.delay != kNever && OneIn(4);
  std::set<std::pair<int, int>> used;
  for (int left = OneIn(2) ? 1 : 1 + Below(4); left > 0; --left) {
    const auto kind = static_cast<Case::Kind>(Below(4));
    const int target = kind == Case::kTimeout ? AnyDelay() : Below(kChannels);
    if (used.emplace(kind, target).second) wait.cases.push_back({kind, target});
  }
  return wait;
}

class World {
 public:
  World(std::array<size_t, kChannels> capacities,
        const std::vector<Group>& groups)
      : channels_{Channel<int>(capacities[0]), Channel<int>(capacities[1])} {
    ticker_.Stop();
    for (const Group& group : groups) {
      const Channel<int> made(1);
      (group.parent < 0 ? root_ : *scopes_[group.parent]).Spawn([=, this] {
        std::optional<Shield> shield;
        if (group.shielded) shield.emplace();
        const Deadline limit(nanoseconds(group.deadline));
        Scope scope;
        scopes_.push_back(&scope);
        made.Close();
        over_.Wait();
      });
      made.Recv().IgnoreError();
    }
  }

  // Each Scope cancels and joins what is left in it.
  ~World() { over_.Done(); }

  Time Now() const { return (Clock::now() - start_).count(); }
  void SleepUntil(Time time) {
    ASSERT_TRUE(Sleep(nanoseconds(time - Now())).ok());
  }
  size_t unfinished() const { return unfinished_; }

  void Issue(const Command& command) {
    ++unfinished_;
    Scope& scope =
        command.kind == Command::kWait ? *scopes_[command.target] : root_;
    scope.Spawn([command, this] {
      Result result = Obey(command);
      result.time = Now();
      results_[command.id] = result;
      --unfinished_;
    });
  }

  Sight Look() {
    return {std::exchange(results_, {}),
            {channels_[0].size(), channels_[1].size()}};
  }

 private:
  internal::TickSource& TimerAt(int index) {
    return index == 0 ? static_cast<internal::TickSource&>(timer_) : ticker_;
  }

  Result Obey(const Command& command) {
    switch (command.kind) {
      case Command::kClose:
        channels_[command.target].Close();
        return {};
      case Command::kCancel:
        scopes_[command.target]->Cancel();
        return {};
      case Command::kStop:
        return {.value = TimerAt(command.target).Stop()};
      case Command::kReset:
        if (command.target == 0) {
          return {.value = timer_.Reset(nanoseconds(command.delay))};
        }
        ticker_.Reset(nanoseconds(command.delay));
        return {.value = 0};
      default:
        std::optional<Shield> shield;
        if (command.shielded) shield.emplace();
        const Deadline limit(nanoseconds(command.delay));
        return command.cases.size() == 1 && OneIn(2) ? WaitPlainly(command)
                                                     : WaitInSelect(command);
    }
  }

  Result WaitPlainly(const Command& command) {
    const auto [kind, target] = command.cases[0];
    Result result;
    if (kind == Case::kRecv) {
      const absl::StatusOr<int> value = channels_[target].Recv();
      result = {.code = value.status().code(), .value = value.value_or(-1)};
    } else {
      result.code = (kind == Case::kSend    ? channels_[target].Send(command.id)
                     : kind == Case::kTimer ? TimerAt(target).Wait()
                                            : Sleep(nanoseconds(target)))
                        .code();
    }
    if (result.code == absl::StatusCode::kOk ||
        result.code == absl::StatusCode::kOutOfRange) {
      result.chosen = 0;
    }
    return result;
  }

  Result WaitInSelect(const Command& command) {
    Result result;
    int offer = command.id;
    SelectList list;
    for (const auto [kind, target] : command.cases) {
      const auto choose = [&result, index = static_cast<int>(list.size())] {
        EXPECT_EQ(std::exchange(result.chosen, index), -1);
      };
      if (kind == Case::kRecv) {
        list.OnRecv(channels_[target],
                    [&result, choose](absl::StatusOr<int> value) {
                      choose();
                      result.value = value.value_or(-1);
                      return value.status();
                    });
      } else if (kind == Case::kSend) {
        list.OnSend(channels_[target], &offer, [choose](absl::Status status) {
          choose();
          return status;
        });
      } else if (kind == Case::kTimer) {
        list.OnTimer(TimerAt(target), choose);
      } else {
        list.OnTimeout(nanoseconds(target), choose);
      }
    }
    result.code = Select(list).code();
    return result;
  }

  const Clock::time_point start_ = Clock::now();
  const std::array<Channel<int>, kChannels> channels_;
  Timer timer_;
  Ticker ticker_{absl::Hours(1)};
  std::map<int, Result> results_;
  size_t unfinished_ = 0;
  WaitGroup over_{1};
  std::vector<Scope*> scopes_;
  Scope root_;
};

std::string Describe(const std::vector<Command>& batch, Time time,
                     const Sight& sight) {
  constexpr std::array kCommands = {"wait in group", "close", "cancel", "reset",
                                    "stop"};
  constexpr std::array kCases = {"recv", "send", "timer", "timeout"};
  std::string text;
  for (const Command& command : batch) {
    absl::StrAppendFormat(&text, "%3d ns: #%d %s %d", time, command.id,
                          kCommands[command.kind], command.target);
    if (command.shielded) text += ", shielded";
    if (command.delay != kNever) {
      absl::StrAppendFormat(&text, ", %d ns", command.delay);
    }
    for (const auto [kind, target] : command.cases) {
      absl::StrAppendFormat(&text, " [%s %d]", kCases[kind], target);
    }
    text += "\n";
  }
  for (const auto& [id, result] : sight.results) {
    absl::StrAppendFormat(
        &text, "    #%d at %d ns: %s, case %d, value %d\n", id, result.time,
        absl::StatusCodeToString(result.code), result.chosen, result.value);
  }
  return text;
}

// Returns what happened if the model cannot explain it, and otherwise nothing.
std::string FindDisagreement(Model::Flaw flaw) {
  std::array<size_t, kChannels> capacities{};
  for (size_t& capacity : capacities) capacity = Below(3);
  std::string story =
      absl::StrFormat("capacities %d and %d\n", capacities[0], capacities[1]);
  std::vector<Group> groups;
  for (int i = 0; i < kGroups; ++i) {
    const Group& group = groups.emplace_back(
        Group{Below(i + 1) - 1, OneIn(4), OneIn(4) ? 2 * Below(60) : kNever});
    absl::StrAppendFormat(&story, "group %d in %d%s, deadline %d\n", i,
                          group.parent, group.shielded ? ", shielded" : "",
                          group.deadline);
  }
  Model model(capacities, groups, flaw);
  World world(capacities, groups);
  int id = 0;
  for (int batches = 0; batches < kBatches; ++batches) {
    const Time time = (world.Now() | 1) + 1 + 2 * Below(3);
    std::vector<Command> batch;
    for (int left = 1 + Below(3); left > 0; --left) {
      batch.push_back(
          AnyCommand(id++, world.unfinished() + batch.size() < kMostWaiting));
    }
    world.SleepUntil(time);
    for (const Command& command : batch) world.Issue(command);
    world.SleepUntil(time + 1);
    const Sight sight = world.Look();
    story += Describe(batch, time, sight);
    model.Run(time, batch);
    if (!model.Narrow(sight)) return story;
  }
  return "";
}

// The fibers share the World with no lock, as they take turns on one P.
class PropertyTest : public testing::SimulatedTest {
 protected:
  PropertyTest() { internal::races::SetTakingTurns(true); }
  ~PropertyTest() override { internal::races::SetTakingTurns(false); }
};

TEST_F(PropertyTest, RacingCommandsAgreeWithSomeOrderOfTheModels) {
  Simulate([] {
    const std::string story = FindDisagreement(Model::Flaw::kNone);
    EXPECT_TRUE(story.empty()) << story;
  });
}

TEST_F(PropertyTest, AWrongModelIsCaught) {
  using enum Model::Flaw;
  for (const Model::Flaw flaw : {kNewestFirst, kTicksPileUp, kShieldLeaks}) {
    bool caught = false;
    const std::optional<testing::Failure> failure =
        testing::Explore({.has_failed = [&] { return caught; }},
                         [&] { caught = !FindDisagreement(flaw).empty(); });
    EXPECT_TRUE(caught && failure.has_value()) << static_cast<int>(flaw);
  }
}

}  // namespace
}  // namespace weft::property
