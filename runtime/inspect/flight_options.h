#ifndef WEFT_RUNTIME_INSPECT_FLIGHT_OPTIONS_H_
#define WEFT_RUNTIME_INSPECT_FLIGHT_OPTIONS_H_

#include <cstddef>
#include <string>

#include "absl/time/time.h"
#include "runtime/base/clock.h"

namespace weft::trace {

struct FlightOptions {
  // Where it saves. It is made if it is missing.
  std::string directory{};
  // It saves when a fiber has waited this long for a P; infinite for never.
  Interval delay = absl::Milliseconds(20);
  // And then not again, unless asked, for this long.
  Interval pause = absl::Minutes(1);
  // How far back a file goes, if Options::trace_buffer_size holds that much.
  Interval history = absl::Seconds(5);
  // The most that the directory's recordings take together, from 1 MiB. The
  // oldest are deleted to make room.
  size_t max_bytes = size_t{256} << 20;
};

}  // namespace weft::trace

#endif  // WEFT_RUNTIME_INSPECT_FLIGHT_OPTIONS_H_
