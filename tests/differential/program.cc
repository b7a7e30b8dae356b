#include "tests/differential/program.h"

#include <algorithm>
#include <array>
#include <initializer_list>
#include <random>
#include <utility>

#include "absl/strings/str_format.h"
#include "tests/differential/shapes.h"

namespace weft::differential {
namespace {

// Estimated CPU time on threads, the slower backend at both.
constexpr int64_t kContextSwitchMicros = 10;
constexpr int64_t kBlockingCallMicros = 50;

constexpr int64_t kMaxCpuMicros = 1'500'000;

// The standard fixes the output of std::mt19937_64 but not of its
// distributions, so this uses none: a seed means the same program everywhere.
template <typename T = int64_t>
T PickOne(std::mt19937_64& random,
          std::initializer_list<std::type_identity_t<T>> choices) {
  return choices.begin()[random() % choices.size()];
}

// The estimated CPU time of one item that computes for `work_micros`.
int64_t GetItemMicros(const Program& program, int64_t work_micros) {
  const bool waits_per_item = program.shape->uses_buffer &&
                              program.buffer_capacity < program.worker_count;
  return work_micros + program.shape->overhead_micros +
         (waits_per_item ? kContextSwitchMicros : 0);
}

// Sets the work per item and the item count. The program needs about
// `cpu_micros` of CPU time, or more to have an item for every worker and buffer
// slot: with fewer, it would not test those two parameters.
void SizeWork(Program& program, int64_t cpu_micros, std::mt19937_64& random) {
  constexpr auto kWorkChoices =
      std::to_array<int64_t>({0, 1, 3, 10, 30, 100, 1000, kMaxWorkMicros});
  const int64_t min_item_count =
      std::max(program.worker_count,
               program.shape->uses_buffer ? program.buffer_capacity : 0);
  const size_t choice_count =
      std::ranges::count_if(kWorkChoices, [&](int64_t work_micros) {
        return min_item_count * GetItemMicros(program, work_micros) <=
               kMaxCpuMicros;
      });
  program.work_micros = kWorkChoices[random() % choice_count];
  program.item_count = std::max(
      min_item_count, cpu_micros / GetItemMicros(program, program.work_micros));
}

// A lower bound on the number of blocking calls that can overlap.
int64_t GetBlockingConcurrency(const Program& program) {
  if (program.work_under_lock) return 1;
  switch (program.shape->degree_kind) {
    case DegreeKind::kStages:
      return program.worker_count / program.degree;
    case DegreeKind::kPermits:
      return std::min(program.worker_count, program.degree);
    default:
      return program.worker_count;
  }
}

// The period that selects at most `selected_count` of the items, and at least
// one.
int64_t GetPeriod(const Program& program, int64_t selected_count) {
  return std::min(
      program.item_count,
      program.item_count / std::max<int64_t>(selected_count, 1) + 1);
}

}  // namespace

Program GenerateProgram(uint64_t seed) {
  std::mt19937_64 random(seed);
  const Shape& shape = GetShapes()[(seed - 1) % GetShapes().size()];
  Program program = {
      .seed = seed,
      .shape = &shape,
      .worker_count = PickOne(random, {1, 2, 4, 8, 30, 100, 300, 1000, 3000}),
      .buffer_capacity = PickOne(random, {0, 1, 16, 1000, 10'000, 100'000}),
      .degree = PickOne(random, {1, 2, 3, 8, 20, 100}),
      .work_under_lock = random() % 3 == 0 && shape.uses_lock,
      .warm_start = random() % 2 == 0 && !shape.spawns_per_item,
  };
  // Independent draws rarely put several parameters at their limits together,
  // so every third cycle through the shapes is at full scale.
  if ((seed - 1) / GetShapes().size() % 3 == 0) {
    program.worker_count = PickOne(random, {1000, 1000, 3000, 10'000});
    program.buffer_capacity = 100'000;
    program.warm_start = !shape.spawns_per_item;
  }
  // Each worker that waits on a std::condition_variable keeps a thread, so they
  // must all fit within the default Options::max_threads.
  if (shape.uses_buffer && shape.uses_thread_owned_lock) {
    program.worker_count = std::min<int64_t>(program.worker_count, 3000);
  }
  if (shape.degree_kind == DegreeKind::kStages) {
    program.degree = std::min(program.degree, program.worker_count);
  }
  const int64_t cpu_micros = PickOne(random, {100'000, 150'000, 200'000});
  SizeWork(program, cpu_micros, random);

  // Heavy items and blocking calls each add up to half of `cpu_micros`.
  const int64_t extra_micros = cpu_micros / 2;
  if (random() % 4 == 0) {
    program.heavy_period = GetPeriod(program, extra_micros / kMaxWorkMicros);
  }
  if (random() % 3 == 0) {
    using enum BlockingKind;
    program.blocking_kind =
        PickOne<BlockingKind>(random, {kSleep, kDeclared, kUndeclared});
    program.blocking_micros = PickOne(random, {100, 1000, 10'000});
    const int64_t max_call_count =
        std::min(extra_micros / kBlockingCallMicros,
                 extra_micros * GetBlockingConcurrency(program) /
                     (program.blocking_micros + kBlockingCallMicros));
    program.blocking_period =
        GetPeriod(program, max_call_count / PickOne(random, {1, 10}));
  }
  return program;
}

std::string FormatProgram(const Program& program) {
  constexpr std::array kDegreeNames = {"", "stages", "children", "permits",
                                       "once_flags"};
  constexpr std::array kBlockingNames = {"sleep", "declared", "undeclared"};
  const Shape& shape = *program.shape;
  std::string text =
      absl::StrFormat("seed=%d shape=%s workers=%d items=%d work=%dus",
                      program.seed, shape.name, program.worker_count,
                      program.item_count, program.work_micros);
  if (shape.uses_buffer) {
    absl::StrAppendFormat(&text, " buffer=%d", program.buffer_capacity);
  }
  if (shape.degree_kind != DegreeKind::kUnused) {
    absl::StrAppendFormat(&text, " %s=%d",
                          kDegreeNames[std::to_underlying(shape.degree_kind)],
                          program.degree);
  }
  if (program.work_under_lock) text += " work_under_lock";
  if (program.warm_start) text += " warm_start";
  if (program.heavy_period > 0) {
    absl::StrAppendFormat(&text, " heavy_period=%d", program.heavy_period);
  }
  if (program.blocking_period > 0) {
    absl::StrAppendFormat(
        &text, " blocking=%s:%dus blocking_period=%d",
        kBlockingNames[std::to_underlying(program.blocking_kind)],
        program.blocking_micros, program.blocking_period);
  }
  return text;
}

int64_t CountThreadBoundFibers(const Program& program) {
  if (program.shape->uses_thread_owned_lock) return program.worker_count;
  if (program.blocking_period == 0 ||
      program.blocking_kind == BlockingKind::kSleep) {
    return 0;
  }
  return std::min(program.worker_count,
                  program.item_count / program.blocking_period);
}

}  // namespace weft::differential
