#ifndef WEFT_RUNTIME_IO_UNWRITTEN_H_
#define WEFT_RUNTIME_IO_UNWRITTEN_H_

#include <sys/uio.h>

#include <algorithm>
#include <climits>
#include <cstddef>
#include <span>
#include <string_view>

#include "absl/container/inlined_vector.h"

namespace weft::internal {

// What is left of a vectored write.
class Unwritten {
 public:
  explicit Unwritten(std::span<const std::string_view> pieces) {
    for (const std::string_view piece : pieces) {
      if (piece.empty()) continue;
      vectors_.push_back({const_cast<char*>(piece.data()), piece.size()});
    }
  }

  bool empty() const { return first_ == vectors_.size(); }
  size_t written() const { return written_; }

  // As many pieces as one system call takes.
  std::span<iovec> next() {
    return {vectors_.data() + first_,
            std::min<size_t>(vectors_.size() - first_, IOV_MAX)};
  }

  void Advance(size_t count) {
    written_ += count;
    while (count > 0) {
      iovec& piece = vectors_[first_];
      const size_t taken = std::min(count, piece.iov_len);
      piece = {static_cast<char*>(piece.iov_base) + taken,
               piece.iov_len - taken};
      count -= taken;
      if (piece.iov_len == 0) ++first_;
    }
  }

 private:
  absl::InlinedVector<iovec, 8> vectors_;
  size_t first_ = 0;
  size_t written_ = 0;
};

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_IO_UNWRITTEN_H_
