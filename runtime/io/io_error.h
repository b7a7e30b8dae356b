#ifndef WEFT_RUNTIME_IO_IO_ERROR_H_
#define WEFT_RUNTIME_IO_IO_ERROR_H_

#include "absl/status/status.h"
#include "absl/strings/string_view.h"

namespace weft::internal {

// As absl::ErrnoToStatus, but DeadlineExceeded and Cancelled become
// Unavailable. Those two codes describe the calling fiber, and tell it that the
// stream is still usable.
inline absl::Status ErrnoToIoStatus(int error, absl::string_view operation) {
  absl::Status status = absl::ErrnoToStatus(error, operation);
  if (absl::IsDeadlineExceeded(status) || absl::IsCancelled(status)) {
    return absl::UnavailableError(status.message());
  }
  return status;
}

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_IO_IO_ERROR_H_
