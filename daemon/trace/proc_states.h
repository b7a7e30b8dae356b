// Turns events, in order of time, into the spans of one P.

#ifndef WEFT_DAEMON_TRACE_PROC_STATES_H_
#define WEFT_DAEMON_TRACE_PROC_STATES_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "daemon/trace/trace.h"

namespace weft::daemon {

// Events tell only of changes. So what is first learnt about a P without one
// has held since the start, or since the last gap.
class ProcStates {
 public:
  explicit ProcStates(std::vector<Trace::ProcSpan>& spans) : spans_(spans) {}

  void SetThread(Nanos time, uint32_t thread);
  void SetCpu(Nanos time, int32_t cpu);
  void SetActivity(Nanos time, internal::Activity activity);

  void LearnThread(uint32_t thread);
  void LearnCpu(int32_t cpu);
  void LearnActivity(internal::Activity activity);

  // Ends its last span, at a gap or at the end.
  void Suspend(Nanos time);
  void Resume(Nanos time);

 private:
  void Split(Nanos time);

  std::vector<Trace::ProcSpan>& spans_;
  Trace::ProcSpan open_;
  size_t first_since_gap_ = 0;
  bool suspended_ = false;
  bool knows_thread_ = false;
  bool knows_cpu_ = false;
  bool knows_activity_ = false;
};

}  // namespace weft::daemon

#endif  // WEFT_DAEMON_TRACE_PROC_STATES_H_
