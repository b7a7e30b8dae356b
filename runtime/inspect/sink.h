#ifndef WEFT_RUNTIME_INSPECT_SINK_H_
#define WEFT_RUNTIME_INSPECT_SINK_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace weft::internal {

// The file or pipe that a trace goes to. Write only from a thread that blocks
// SIGPIPE and SIGXFSZ, as the runtime's own do.
class Sink {
 public:
  // Empties the file, unless another trace is going to it: that gives
  // AlreadyExists.
  static absl::StatusOr<std::unique_ptr<Sink>> Create(const std::string& path);
  // With no reader until somebody opens `fd` through /proc.
  static absl::StatusOr<std::unique_ptr<Sink>> CreatePipe();

  Sink(const Sink&) = delete;
  Sink& operator=(const Sink&) = delete;
  ~Sink();

  int fd() const { return fd_; }
  bool HasReader() const;

  // After a failure, it writes nothing more.
  void Write(std::string_view bytes);
  const absl::Status& status() const { return status_; }

  // From now on, a reader that does not keep up fails the Write. Thread-safe.
  void LosePatience();

 private:
  Sink(int fd, std::string name) : fd_(fd), name_(std::move(name)) {}

  const int fd_;
  const std::string name_;
  absl::Status status_;
  std::atomic<int64_t> give_up_{0};  // 0 for never.
};

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_INSPECT_SINK_H_
