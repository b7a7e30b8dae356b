#include "runtime/testing/explore.h"

#include <exception>
#include <memory>
#include <stdexcept>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "runtime/base/races.h"
#include "runtime/base/report.h"
#include "runtime/control/instance.h"
#include "runtime/inspect/function_names.h"
#include "runtime/inspect/inspector.h"
#include "runtime/sched/simulated.h"
#include "runtime/sched/simulation.h"
#include "runtime/sched/tls_check.h"
#include "runtime/settings/environment.h"
#include "runtime/sync/go.h"
#include "runtime/testing/seed_report.h"

namespace weft::testing {
namespace {

using internal::Simulation;
using State = Simulation::State;

// The period of a cgroup's CPU quota, for which the kernel can stop a process.
constexpr int64_t kDefaultSchedulingDelay = 100 * internal::kMillisecond;

std::string DescribeLiveTls(const Simulation::LiveTls& finding) {
  const uint64_t address = finding.call_address;
  internal::Symbols symbols = internal::NameAddresses({&address, 1});
  const auto& frames = symbols[address].frames;
  return absl::StrCat("thread-local address live across a park in ",
                      frames.empty() ? "?" : frames.front().function, ", on ",
                      finding.fiber.c_str(), ".\n", internal::kLiveTlsAdvice);
}

class Explorer {
 public:
  Explorer(const ExploreOptions& options, const std::function<void()>& body)
      : options_(options), body_(body) {
    auto started =
        internal::Instance::Start({.max_procs = 1, .pin = false}, &simulation_);
    if (!started.ok()) {
      throw std::runtime_error(absl::StrCat("weft: cannot start a simulation: ",
                                            started.status().message()));
    }
    instance_ = *std::move(started);
    internal::simulating.store(true);
  }

  Explorer(const Explorer&) = delete;
  Explorer& operator=(const Explorer&) = delete;
  ~Explorer() {
    instance_->Stop();
    internal::simulating.store(false);
  }

  std::optional<Failure> Try(uint64_t seed, std::source_location site) {
    const internal::SeedReport report(seed);
    const std::optional<Interval>& delay = options_.max_scheduling_delay;
    Simulation::Settings settings = {
        .seed = seed,
        .max_steps = options_.max_steps,
        .max_delay =
            delay.has_value() ? delay->nanos() : kDefaultSchedulingDelay};
    std::optional<Failure> failure = RunOnce(settings, site);
    if (failure.has_value() || observations_.race_count == 0 ||
        (observations_.uses_exact_time && !delay.has_value())) {
      return failure;
    }
    settings.race_count = observations_.race_count;
    return RunOnce(settings, site);
  }

 private:
  std::optional<Failure> RunOnce(const Simulation::Settings& settings,
                                 std::source_location site) {
    const uint64_t seed = settings.seed;
    returned_ = false;
    WhileIdle([&] {
      instance_->scheduler().RestartIds();
      simulation_.Begin(settings);
    });
    Go(
        {.name = "test", .stack_size = size_t{8} << 20}, [this] { RunBody(); },
        site);
    const State state = AwaitEnd();
    std::optional<std::pair<Failure::Kind, std::string>> verdict;
    WhileIdle([&] {
      observations_ = simulation_.observations();
      verdict = Judge(state);
    });
    if (!verdict.has_value()) return std::nullopt;
    if (settings.race_count > 0) {
      verdict->second +=
          "\nThe seed passes with exact time, and fails when timers fire "
          "before runnable fibers (see ExploreOptions::max_scheduling_delay).";
    }
    return Failure{
        .kind = verdict->first,
        .seed = seed,
        .report = absl::StrCat("Seed ", seed, ": ", verdict->second, "\n",
                               state != State::kFinished ? Dump() : "",
                               "Replay it with WEFTDEBUG=seed=", seed, "\n")};
  }

  void RunBody() {
    try {
      body_();
    } catch (const std::exception& error) {
      exception_ = error.what();
    } catch (...) {
      exception_ = "an exception that is no std::exception";
    }
    returned_ = true;
    simulation_.LimitTime(options_.linger.nanos());
  }

  // Also waits for the last fiber to be off its thread.
  void WhileIdle(absl::FunctionRef<void()> action) {
    internal::OwnerLock& lock = instance_->scheduler().procs()[0]->lock;
    lock.Visit();
    internal::races::ObserveEveryone();
    const absl::Cleanup end = [&lock] { lock.EndVisit(); };
    action();
  }

  // It counts short waits, so that time stopped in a debugger is just one.
  State AwaitEnd() {
    constexpr int64_t kLook = 50 * internal::kMillisecond;
    constexpr int64_t kLongestTurn = 30 * internal::kSecond;
    int64_t still = 0;
    for (int64_t steps = 0;
         !simulation_.changed.Wait(internal::After(kLook));) {
      const int64_t before = std::exchange(steps, simulation_.steps());
      still = steps == before ? still + kLook : 0;
      if (simulation_.state() == State::kAwaitingIo && steps > 0) {
        if (still < options_.io_timeout.nanos()) continue;
        instance_->scheduler().Halt();
        return State::kStuck;
      }
      if (still >= kLongestTurn) {
        internal::WriteToStderr(Dump());
        internal::Fatal(
            "a simulated fiber has spun or blocked for 30 s. Nothing preempts "
            "it, so it must not wait for another fiber except through Weft");
      }
    }
    return simulation_.state();
  }

  std::optional<std::pair<Failure::Kind, std::string>> Judge(
      State state) const {
    if (exception_.has_value()) {
      return {{Failure::kException, "the test threw: " + *exception_}};
    }
    if (options_.has_failed && options_.has_failed()) {
      return {{Failure::kCheck, "a check failed."}};
    }
    if (observations_.live_tls.has_value()) {
      return {
          {Failure::kThreadLocal, DescribeLiveTls(*observations_.live_tls)}};
    }
    if (state == State::kFinished) return std::nullopt;
    if (returned_) return {{Failure::kLeak, "leak: fibers outlive the test."}};
    if (state == State::kStuck) {
      return {{Failure::kDeadlock, "deadlock: every fiber waits for ever."}};
    }
    return {{Failure::kEndless,
             absl::StrCat("no end after ", options_.max_steps,
                          " steps (see ExploreOptions::max_steps).")}};
  }

  std::string Dump() const {
    return internal::DumpFibers(instance_->scheduler());
  }

  const ExploreOptions& options_;
  const std::function<void()>& body_;
  Simulation simulation_;
  Simulation::Observations observations_;
  std::shared_ptr<internal::Instance> instance_;
  bool returned_ = false;
  std::optional<std::string> exception_;
};

}  // namespace

std::optional<Failure> Explore(const ExploreOptions& options,
                               const std::function<void()>& body,
                               std::source_location site) {
  if (options.seeds < 1) {
    throw std::invalid_argument("weft: ExploreOptions::seeds is under 1");
  }
  if (options.max_scheduling_delay.has_value() &&
      options.max_scheduling_delay->nanos() < 0) {
    throw std::invalid_argument(
        "weft: ExploreOptions::max_scheduling_delay is negative");
  }
  const internal::Environment environment = internal::ReadEnvironment();
  const uint64_t first = environment.seed.value_or(options.first_seed);
  const int count = environment.seeds > 0          ? environment.seeds
                    : environment.seed.has_value() ? 1
                                                   : options.seeds;
  Explorer explorer(options, body);
  for (int i = 0; i < count; ++i) {
    if (std::optional<Failure> failure = explorer.Try(first + i, site))
      return failure;
  }
  return std::nullopt;
}

uint64_t RandomBelow(uint64_t bound) {
  Simulation* simulation = internal::CurrentSimulation();
  if (simulation == nullptr || bound == 0) {
    throw std::logic_error(
        "weft: testing::RandomBelow needs a simulated fiber and a bound above "
        "0");
  }
  const internal::races::Hidden hidden;
  return simulation->RandomBelow(bound);
}

}  // namespace weft::testing
