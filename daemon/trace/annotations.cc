#include "daemon/trace/annotations.h"

#include <algorithm>

namespace weft::daemon {
namespace {

using internal::trace::EventKind;

constexpr Nanos kOpen = kLongest + 1;

}  // namespace

uint32_t Annotations::Task(const Stream& at, uint32_t fiber) {
  if (const auto context = contexts_.find(Key(at, fiber));
      context != contexts_.end()) {
    std::vector<uint32_t>& tasks = context->second.tasks;
    while (!tasks.empty() && trace_.tasks[tasks.back()].end != kOpen) {
      tasks.pop_back();
    }
    if (!tasks.empty()) return tasks.back();
  }
  return trace_.fibers[fiber].task;
}

void Annotations::Add(const Stream& at, uint32_t fiber) {
  const uint32_t task = Task(at, fiber);
  Context& context = contexts_[Key(at, fiber)];
  if (at.kind() == EventKind::kTaskBegin) {
    context.tasks.push_back(trace_.tasks.size());
    open_tasks_[at.number(1)] = context.tasks.back();
    trace_.tasks.push_back({at.time(), kOpen, fiber, at.text(0), task});
  } else if (at.kind() == EventKind::kTaskEnd) {
    if (const auto open = open_tasks_.extract(at.number(1))) {
      trace_.tasks[open.mapped()].end = at.time();
    }
  } else if (at.kind() == EventKind::kRegionBegin) {
    const auto depth = static_cast<uint32_t>(context.regions.size());
    context.regions.push_back(trace_.regions.size());
    trace_.regions.push_back(
        {at.time(), kOpen, fiber, at.text(0), task, depth});
  } else if (at.kind() == EventKind::kRegionEnd) {
    if (context.regions.empty()) return;
    trace_.regions[context.regions.back()].end = at.time();
    context.regions.pop_back();
  } else if (at.time() >= 0) {
    trace_.logs.push_back({at.time(), fiber, task, at.text(0), at.text(1)});
  }
}

void Annotations::End() {
  const auto is_early = [](const Trace::Scope& scope) { return scope.end < 0; };
  std::vector<uint32_t> renumbered;
  renumbered.reserve(trace_.tasks.size());
  for (uint32_t kept = 0; const Trace::Scope& task : trace_.tasks) {
    renumbered.push_back(is_early(task) ? 0 : kept++);
  }
  for (std::vector<Trace::Scope>* scopes : {&trace_.tasks, &trace_.regions}) {
    std::erase_if(*scopes, is_early);
    for (Trace::Scope& scope : *scopes) {
      scope.begin = std::max<Nanos>(scope.begin, 0);
      scope.end = std::min(scope.end, trace_.duration);
      scope.task = renumbered[scope.task];
    }
  }
  for (Trace::Fiber& fiber : trace_.fibers) fiber.task = renumbered[fiber.task];
  for (Trace::Log& log : trace_.logs) log.task = renumbered[log.task];
}

}  // namespace weft::daemon
