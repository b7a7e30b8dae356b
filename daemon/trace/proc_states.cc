#include "daemon/trace/proc_states.h"

#include <algorithm>
#include <span>
#include <utility>

namespace weft::daemon {

using internal::Activity;

void ProcStates::Split(Nanos time) {
  if (suspended_ || time <= open_.begin) return;
  open_.end = time;
  spans_.push_back(open_);
  open_.begin = time;
}

void ProcStates::SetThread(Nanos time, uint32_t thread) {
  if (thread != open_.thread) Split(time);
  open_.thread = thread;
  knows_thread_ = true;
}

void ProcStates::SetCpu(Nanos time, int32_t cpu) {
  if (cpu != open_.cpu) Split(time);
  open_.cpu = cpu;
  knows_cpu_ = true;
}

void ProcStates::SetActivity(Nanos time, Activity activity) {
  LearnActivity(activity == Activity::kIdle ? Activity::kSpinning
                                            : Activity::kIdle);
  if (activity != open_.activity) Split(time);
  open_.activity = activity;
}

void ProcStates::LearnThread(uint32_t thread) {
  if (std::exchange(knows_thread_, true)) return;
  open_.thread = thread;
  for (Trace::ProcSpan& span : std::span(spans_).subspan(first_since_gap_)) {
    span.thread = thread;
  }
}

void ProcStates::LearnCpu(int32_t cpu) {
  if (std::exchange(knows_cpu_, true)) return;
  open_.cpu = cpu;
  for (Trace::ProcSpan& span : spans_) span.cpu = cpu;
}

void ProcStates::LearnActivity(Activity activity) {
  if (std::exchange(knows_activity_, true)) return;
  open_.activity = activity;
  for (Trace::ProcSpan& span : std::span(spans_).subspan(first_since_gap_)) {
    span.activity = activity;
  }
}

void ProcStates::Suspend(Nanos time) {
  if (knows_thread_ || knows_activity_) Split(time);
  suspended_ = true;
  first_since_gap_ = spans_.size();
}

void ProcStates::Resume(Nanos time) {
  suspended_ = knows_thread_ = knows_activity_ = false;
  open_.begin = std::max(open_.begin, time);
  open_.thread = 0;
}

}  // namespace weft::daemon
