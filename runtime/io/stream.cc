#include "runtime/io/stream.h"

namespace weft {

absl::Status EndOfStream() { return absl::OutOfRangeError("end of stream"); }

bool IsEndOfStream(const absl::Status& status) {
  return absl::IsOutOfRange(status) && status == EndOfStream();
}

IoResult Stream::ReadFull(std::span<char> buffer) const {
  size_t count = 0;
  while (count < buffer.size()) {
    const absl::StatusOr<size_t> read = Read(buffer.subspan(count));
    if (!read.ok()) return {count, read.status()};
    count += *read;
  }
  return {count};
}

}  // namespace weft
