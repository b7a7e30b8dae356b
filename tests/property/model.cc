#include "tests/property/model.h"

#include <algorithm>
#include <utility>

namespace weft::property {

using absl::StatusCode;

Model::Model(std::array<size_t, kChannels> capacities,
             std::vector<Group> groups, Flaw flaw)
    : capacities_(capacities), groups_(std::move(groups)), flaw_(flaw) {}

void Model::Run(Time time, const std::vector<Command>& commands) {
  while (++now_ < time) Settle();
  std::set<State> states;
  for (State state : states_) {
    for (const Command& command : commands) {
      commands_[command.id] = command;
      issued_[command.id] = now_;
      state.pending.insert(command.id);
    }
    states.insert(std::move(state));
  }
  states_ = std::move(states);
  Settle();
}

bool Model::Narrow(const Sight& sight) {
  std::set<State> kept;
  for (State state : states_) {
    Sight shown = {.results = std::exchange(state.results, {})};
    std::ranges::transform(state.buffers, shown.sizes.begin(),
                           [](const auto& buffer) { return buffer.size(); });
    if (shown == sight) kept.insert(std::move(state));
  }
  states_ = std::move(kept);
  return !states_.empty();
}

// Time stands still until no step is left, so a step that can happen must.
void Model::Settle() {
  std::set<State> seen = std::exchange(states_, {});
  for (States open(seen.begin(), seen.end()); !open.empty();) {
    State state = std::move(open.back());
    open.pop_back();
    const States steps = StepsFrom(state);
    if (steps.empty()) states_.insert(std::move(state));
    for (const State& next : steps) {
      if (seen.insert(next).second) open.push_back(next);
    }
  }
}

Model::States Model::StepsFrom(const State& state) const {
  States next;
  for (const int id : state.pending) Obey(state, id, next);
  for (const int id : state.waiting) {
    if (IsCancelled(state, id)) {
      Finish(next.emplace_back(state), id, {.code = StatusCode::kCancelled});
    } else if (now_ >= DeadlineOf(id)) {
      Finish(next.emplace_back(state), id,
             {.code = StatusCode::kDeadlineExceeded});
    }
    const std::vector<Case>& cases = commands_.at(id).cases;
    for (int i = 0; i < std::ssize(cases); ++i) {
      if (cases[i].kind >= Case::kTimer) TryCase(state, id, i, next);
    }
  }
  return next;
}

void Model::Obey(State state, int id, States& next) const {
  state.pending.erase(id);
  const Command& command = commands_.at(id);
  switch (command.kind) {
    case Command::kWait: {
      // If it need not wait it succeeds, however cancelled or late it is.
      const size_t before = next.size();
      for (int i = 0; i < std::ssize(command.cases); ++i) {
        TryCase(state, id, i, next);
      }
      if (next.size() > before) return;
      state.waiting.insert(flaw_ == Flaw::kNewestFirst ? state.waiting.begin()
                                                       : state.waiting.end(),
                           id);
      break;
    }
    case Command::kClose:
      Finish(state, id, {});
      return Close(std::move(state), command.target, next);
    case Command::kCancel:
      Finish(state, id, {});
      state.cancelled.insert(command.target);
      break;
    case Command::kReset:
    case Command::kStop: {
      State::Timer& timer = state.timers[command.target];
      const bool reset = command.kind == Command::kReset;
      const bool repeats = reset && command.target == 1;
      Finish(state, id, {.value = !repeats && timer.due != kNever});
      timer = {reset ? now_ + command.delay : kNever,
               repeats ? command.delay : 0};
    }
  }
  next.push_back(std::move(state));
}

// Adds the state in which that case has committed, if it can.
void Model::TryCase(State state, int id, int index, States& next) const {
  const auto [kind, target] = commands_.at(id).cases[index];
  Result result = {.chosen = index};
  if (kind == Case::kTimeout) {
    if (now_ < issued_.at(id) + target) return;
  } else if (kind == Case::kTimer) {
    State::Timer& timer = state.timers[target];
    const int first = FirstInLine(state, {kind, target}).first;
    if (now_ < timer.due || (first >= 0 && first != id)) return;
    do {
      timer.due = timer.period > 0 ? timer.due + timer.period : kNever;
    } while (timer.due <= now_ && flaw_ != Flaw::kTicksPileUp);
  } else if (kind == Case::kSend) {
    const auto [receiver, its_case] = FirstInLine(state, {Case::kRecv, target});
    if (state.closed[target]) {
      result.code = StatusCode::kOutOfRange;
    } else if (receiver >= 0) {
      Finish(state, receiver, {.chosen = its_case, .value = id});
    } else if (state.buffers[target].size() < capacities_[target]) {
      state.buffers[target].push_back(id);
    } else {
      return;
    }
  } else {
    std::deque<int>& buffer = state.buffers[target];
    const auto [sender, its_case] = FirstInLine(state, {Case::kSend, target});
    if (sender >= 0) {
      buffer.push_back(sender);
      Finish(state, sender, {.chosen = its_case});
    }
    if (!buffer.empty()) {
      result.value = buffer.front();
      buffer.pop_front();
    } else if (state.closed[target]) {
      result.code = StatusCode::kOutOfRange;
    } else {
      return;
    }
  }
  Finish(state, id, result);
  next.push_back(std::move(state));
}

// One who waits both to send and to receive may be told through either case.
void Model::Close(State state, int channel, States& next) const {
  state.closed[channel] = true;
  for (const int id : state.waiting) {
    const size_t before = next.size();
    const std::vector<Case>& cases = commands_.at(id).cases;
    for (int i = 0; i < std::ssize(cases); ++i) {
      if (cases[i].kind > Case::kSend || cases[i].target != channel) continue;
      State told = state;
      Finish(told, id, {.code = StatusCode::kOutOfRange, .chosen = i});
      Close(std::move(told), channel, next);
    }
    if (next.size() > before) return;
  }
  next.push_back(std::move(state));
}

void Model::Finish(State& state, int id, Result result) const {
  std::erase(state.waiting, id);
  result.time = now_;
  state.results[id] = result;
}

std::pair<int, int> Model::FirstInLine(const State& state, Case wanted) const {
  for (const int id : state.waiting) {
    const std::vector<Case>& cases = commands_.at(id).cases;
    for (int i = 0; i < std::ssize(cases); ++i) {
      if (cases[i].kind == wanted.kind && cases[i].target == wanted.target) {
        return {id, i};
      }
    }
  }
  return {-1, -1};
}

bool Model::IsCancelled(const State& state, int id) const {
  const Command& wait = commands_.at(id);
  for (int at = wait.shielded ? -1 : wait.target; at >= 0;
       at = groups_[at].parent) {
    if (state.cancelled.contains(at)) return true;
    if (groups_[at].shielded && flaw_ != Flaw::kShieldLeaks) break;
  }
  return false;
}

Time Model::DeadlineOf(int id) const {
  const Command& wait = commands_.at(id);
  Time deadline = issued_.at(id) + wait.delay;
  for (int at = wait.shielded ? -1 : wait.target; at >= 0;
       at = groups_[at].parent) {
    deadline = std::min(deadline, groups_[at].deadline);
    if (groups_[at].shielded) break;
  }
  return deadline;
}

}  // namespace weft::property
