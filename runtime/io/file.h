// Files whose waits for the disk hold no thread. Programs depend on //:file.

#ifndef WEFT_RUNTIME_IO_FILE_H_
#define WEFT_RUNTIME_IO_FILE_H_

#include <fcntl.h>

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "runtime/io/stream.h"

namespace weft {
namespace internal {

struct FileState;

}  // namespace internal

// A handle, as Socket is. Read and Write move the file's position.
//
// Cancellation and deadlines end a wait as soon as the kernel lets go of the
// buffer, which for a transfer that the disk has begun is when that is done.
class File final : public Stream {
 public:
  // As open(2), with O_CLOEXEC added.
  static absl::StatusOr<File> Open(const std::string& path,
                                   int flags = O_RDONLY, mode_t mode = 0666);

  absl::StatusOr<size_t> Read(std::span<char> buffer) const override;

  // Fills all of `buffer`, or fails with EndOfStream() and a smaller count.
  IoResult ReadAt(std::span<char> buffer, int64_t offset) const;
  // Fails with FailedPrecondition if the file was opened with O_APPEND.
  IoResult WriteAt(std::string_view data, int64_t offset) const;

  // Returns once what was written is on the disk.
  absl::Status Sync() const;
  absl::StatusOr<int64_t> Size() const;

  // Later calls fail with OutOfRange, as do those that wait for a FIFO or a
  // terminal. Transfers under way finish. Returns what close(2) reports, which
  // destroying the last handle would drop.
  absl::Status Close() const;

  // It stays the file's, and is valid until Close; after that this returns -1.
  int fd() const;

 private:
  explicit File(std::shared_ptr<internal::FileState> state)
      : state_(std::move(state)) {}

  IoResult WriteAll(std::span<const std::string_view> pieces) const override;

  std::shared_ptr<internal::FileState> state_;
};

absl::StatusOr<std::string> ReadFile(const std::string& path);
// Creates or replaces it.
absl::Status WriteFile(const std::string& path, std::string_view data,
                       mode_t mode = 0666);

// "io_uring", or "blocking" where the kernel forbids that.
std::string_view FileEngineName();

}  // namespace weft

#endif  // WEFT_RUNTIME_IO_FILE_H_
