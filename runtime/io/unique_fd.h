#ifndef WEFT_RUNTIME_IO_UNIQUE_FD_H_
#define WEFT_RUNTIME_IO_UNIQUE_FD_H_

#include <unistd.h>

#include <utility>

namespace weft::internal {

// Closes a descriptor unless it is released first. Wrap a new descriptor in one
// before any call that can throw.
class UniqueFd {
 public:
  // A negative `fd` means none.
  explicit UniqueFd(int fd) : fd_(fd) {}
  UniqueFd(UniqueFd&& other) noexcept : fd_(other.release()) {}
  UniqueFd& operator=(UniqueFd&&) = delete;
  ~UniqueFd() {
    if (fd_ >= 0) close(fd_);
  }

  int get() const { return fd_; }
  [[nodiscard]] int release() { return std::exchange(fd_, -1); }

 private:
  int fd_;
};

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_IO_UNIQUE_FD_H_
