// Waiting for descriptors that belong to someone else, such as libpq or
// hiredis. Nothing is kept between calls, and the descriptor is not changed.
//
// As with poll(2), a descriptor that is ready already, has failed or has hung
// up ends the wait. Cancellation and deadlines fail it.

#ifndef WEFT_RUNTIME_IO_POLL_H_
#define WEFT_RUNTIME_IO_POLL_H_

#include <poll.h>

#include <span>

#include "absl/status/status.h"

namespace weft {

// Waits until some entry is ready, and sets each `revents`. A descriptor may be
// listed more than once. One that is not open fails the call, and a negative
// one is skipped.
absl::Status Poll(std::span<pollfd> entries);

absl::Status WaitReadable(int fd);
absl::Status WaitWritable(int fd);

}  // namespace weft

#endif  // WEFT_RUNTIME_IO_POLL_H_
