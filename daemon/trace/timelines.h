// A trace's spans by P, by thread and by fiber.

#ifndef WEFT_DAEMON_TRACE_TIMELINES_H_
#define WEFT_DAEMON_TRACE_TIMELINES_H_

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "daemon/trace/trace.h"

namespace weft::daemon {

// Stretches that do not overlap, in order of time.
template <typename T>
class Timeline {
 public:
  void Add(const T& stretch) {
    if (stretch.end > stretch.begin) stretches_.push_back(&stretch);
  }

  // After the last Add.
  void Sort() {
    if (!std::ranges::is_sorted(stretches_, {}, &T::end)) {
      std::ranges::sort(stretches_, {}, [](const T* stretch) {
        return std::pair(stretch->end, stretch);
      });
    }
  }

  // The last one that ends by `time`, or null.
  const T* Before(Nanos time) const {
    const auto next = std::ranges::upper_bound(stretches_, time, {}, &T::end);
    return next == stretches_.begin() ? nullptr : *(next - 1);
  }

  // Cuts the time from `begin` to `end` into pieces, and calls `visit(begin,
  // end, stretch)` for each, with null between stretches.
  template <typename F>
  void Walk(Nanos begin, Nanos end, F visit) const {
    auto next = std::ranges::upper_bound(stretches_, begin, {}, &T::end);
    for (; begin < end && next != stretches_.end(); ++next) {
      const Nanos from = std::clamp((*next)->begin, begin, end);
      const Nanos to = std::clamp((*next)->end, from, end);
      if (begin < from) visit(begin, from, static_cast<const T*>(nullptr));
      if (from < to) visit(from, to, *next);
      begin = to;
    }
    if (begin < end) visit(begin, end, static_cast<const T*>(nullptr));
  }

 private:
  std::vector<const T*> stretches_;
};

struct Timelines {
  struct OfProc {
    Timeline<Trace::Span> fibers;  // Those that held it.
    Timeline<Trace::ProcSpan> states;
    Timeline<Trace::Gap> gaps;
    std::vector<const Trace::Steal*> steals;  // In order of time.
  };
  struct OfThread {
    Timeline<Trace::OffCpu> off_cpu;
    Timeline<Trace::Span> without_proc;
  };

  explicit Timelines(const Trace& trace);

  // The same fiber's span that begins where this one ends, or null.
  const Trace::Span* After(const Trace::Span& span) const {
    const uint32_t index = following[&span - spans];
    return index != 0 ? spans + index : nullptr;
  }

  // Whether its fiber went on as it was, but with no P.
  bool WasEvicted(const Trace::Span& span) const {
    const Trace::Span* next = After(span);
    return next != nullptr && next->state == span.state &&
           next->proc == Trace::kNoProc;
  }

  std::vector<OfProc> procs;
  std::vector<OfThread> threads;
  const Trace::Span* spans;
  std::vector<uint32_t> following;
};

}  // namespace weft::daemon

#endif  // WEFT_DAEMON_TRACE_TIMELINES_H_
