// Random schedules whose truth is known, read whole, with gaps, and cut.

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <random>
#include <string>
#include <vector>

#include "daemon/trace/invariants.h"
#include "daemon/trace/reader.h"
#include "daemon/trace/testing.h"

namespace weft::daemon {
namespace {

using State = Trace::State;
using enum internal::trace::EventKind;

// Well above the error that the format allows in a kRun's `waited`.
constexpr Nanos kStep = 10'000'000;
constexpr int kFibers = 6;
constexpr int kProcCount = 3;

struct Schedule {
  std::string bytes;
  // Each fiber's state during each step.
  std::vector<std::array<State, kFibers + 1>> truth;
};

Schedule MakeSchedule(unsigned seed, int steps, bool drops) {
  std::mt19937 random(seed);
  TraceBuilder b;
  Schedule schedule;
  std::array<State, kFibers + 1> states{};
  std::array<Nanos, kFibers + 1> ready_since{};
  std::array<int, kProcCount> running{};
  std::array<int, kProcCount> to_lose{};
  TraceBuilder lost;
  for (int f = 1; f <= kFibers; ++f) b.Shared().Put<kCreate>(0, f, 0, 0);
  for (int step = 0; step < steps; ++step) {
    const Nanos now = step * kStep;
    const auto p = static_cast<int>(random() % kProcCount);
    const auto f = static_cast<int>(1 + (random() % kFibers));
    if (drops && to_lose[p] == 0 && random() % 20 == 0) {
      to_lose[p] = 3;
      b.Proc(p).Drop(3);
    }
    auto& out = (to_lose[p] > 0 ? lost : b).Proc(p);
    to_lose[p] = std::max(to_lose[p] - 1, 0);
    if (states[f] == State::kWaiting) {
      out.Put<kWake>(now, f, 0, running[p], 0);
      states[f] = State::kRunnable;
      ready_since[f] = now;
    } else if (const int leaving = std::exchange(running[p], 0)) {
      const bool parks = random() % 2 == 0;
      parks ? out.Put<kPark>(now, leaving, 0, 0)
            : out.Put<kYield>(now, leaving);
      states[leaving] = parks ? State::kWaiting : State::kRunnable;
      ready_since[leaving] = now;
    } else if (states[f] == State::kRunnable) {
      out.Put<kRun>(now, f, now - ready_since[f]);
      states[f] = State::kRunning;
      running[p] = f;
    }
    schedule.truth.push_back(states);
    if (step % 16 == 15 && std::ranges::max(to_lose) == 0) b.Flush();
  }
  schedule.bytes = b.Bytes(steps * kStep);
  return schedule;
}

// Returns the time that the spans cover. A wait may be taken to last through
// what is missing, but a run or a delay must be true.
Nanos CheckSpans(const Trace& trace, const Schedule& schedule, bool whole) {
  EXPECT_EQ(BrokenPromise(trace), "");
  Nanos covered = 0;
  for (const Trace::Span& span : trace.spans) {
    covered += span.end - span.begin;
    if (!whole && span.state == State::kWaiting) continue;
    const uint64_t id = trace.fibers[span.fiber].id;
    for (Nanos time = span.begin; time < span.end; time += kStep) {
      if (schedule.truth.at(time / kStep)[id] == span.state) continue;
      ADD_FAILURE() << "fiber " << id << " is not in state "
                    << static_cast<int>(span.state) << " at step "
                    << time / kStep << " of " << span.begin / kStep << "-"
                    << span.end / kStep;
      break;
    }
  }
  return covered;
}

TEST(Schedules, AWholeTraceGivesTheWholeTruth) {
  for (unsigned seed = 0; seed < 50 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    const Schedule schedule = MakeSchedule(seed, 300, false);
    EXPECT_EQ(CheckSpans(ReadTrace(schedule.bytes).value(), schedule, true),
              300 * kStep * kFibers);
  }
}

TEST(Schedules, GapsInventNoRunOrDelay) {
  for (unsigned seed = 0; seed < 200 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    const Schedule schedule = MakeSchedule(seed, 300, true);
    EXPECT_GT(CheckSpans(ReadTrace(schedule.bytes).value(), schedule, false),
              300 * kStep * kFibers / 2);
  }
}

TEST(Schedules, EveryCutIsReadUpToThere) {
  for (unsigned seed = 0; seed < 4; ++seed) {
    const Schedule schedule = MakeSchedule(seed, 150, false);
    const size_t header = TraceBuilder().Flush().size();
    uint64_t events = 0;
    for (size_t cut = 0; cut < schedule.bytes.size() && !HasFailure(); ++cut) {
      SCOPED_TRACE(::testing::Message() << seed << ", cut at " << cut);
      const auto trace = ReadTrace(schedule.bytes.substr(0, cut));
      ASSERT_EQ(trace.ok(), cut >= header);
      if (!trace.ok()) continue;
      EXPECT_EQ(trace->damage, "the file was cut short");
      EXPECT_GE(trace->events, events);
      events = trace->events;
      CheckSpans(*trace, schedule, false);
    }
    EXPECT_EQ(events, ReadTrace(schedule.bytes)->events);
  }
}

}  // namespace
}  // namespace weft::daemon
