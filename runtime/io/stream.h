#ifndef WEFT_RUNTIME_IO_STREAM_H_
#define WEFT_RUNTIME_IO_STREAM_H_

#include <cstddef>
#include <initializer_list>
#include <span>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace weft {

// How many bytes were moved, and what stopped the rest.
struct [[nodiscard]] IoResult {
  size_t count = 0;
  absl::Status status{};

  bool ok() const { return status.ok(); }
  void IgnoreError() const {}
};

// What a read fails with after the last byte. Its code is OutOfRange, as is
// that of a call after Close; IsEndOfStream tells them apart.
absl::Status EndOfStream();
bool IsEndOfStream(const absl::Status& status);

// Bytes in order: a Socket, a TlsStream or a File.
//
// Any number of fibers and threads may use one at once. Once the caller is
// cancelled or its Deadline has passed, a call fails even if it need not wait,
// so a busy peer cannot hold a fiber. The stream stays usable after that.
class Stream {
 public:
  virtual ~Stream() = default;

  // Waits for at least one byte, unless `buffer` is empty.
  virtual absl::StatusOr<size_t> Read(std::span<char> buffer) const = 0;

  // Fills all of `buffer`.
  IoResult ReadFull(std::span<char> buffer) const;

  // Writes everything, with no other Write's bytes in between.
  IoResult Write(std::string_view data) const { return WriteAll({&data, 1}); }
  IoResult Write(std::span<const std::string_view> pieces) const {
    return WriteAll(pieces);
  }
  IoResult Write(std::initializer_list<std::string_view> pieces) const {
    return WriteAll(pieces);
  }

 protected:
  Stream() = default;
  Stream(const Stream&) = default;
  Stream& operator=(const Stream&) = default;

 private:
  virtual IoResult WriteAll(std::span<const std::string_view> pieces) const = 0;
};

}  // namespace weft

#endif  // WEFT_RUNTIME_IO_STREAM_H_
