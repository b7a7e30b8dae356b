#ifndef WEFT_RUNTIME_IO_BUFFERED_READER_H_
#define WEFT_RUNTIME_IO_BUFFERED_READER_H_

#include <cstddef>
#include <memory>
#include <span>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "runtime/io/stream.h"

namespace weft {

// Reads a stream in large pieces and hands it out in small ones. For one fiber
// at a time. The stream must outlive it.
//
// A view that it returns is valid until the next call that reads. A call that
// fails takes nothing: what has arrived stays in `buffered()`.
class BufferedReader {
 public:
  // A line or other piece of over `limit` bytes fails with ResourceExhausted.
  // Memory is taken as the bytes arrive.
  explicit BufferedReader(const Stream& stream, size_t limit = 1 << 20)
      : stream_(&stream), limit_(limit) {}
  explicit BufferedReader(const Stream&& stream, size_t limit = 0) = delete;

  // Up to the next "\n" or "\r\n", which is taken but not returned.
  absl::StatusOr<std::string_view> ReadLine();
  // The same for any delimiter.
  absl::StatusOr<std::string_view> ReadUntil(std::string_view delimiter);
  absl::StatusOr<std::string_view> ReadExactly(size_t count);
  // As Stream::Read.
  absl::StatusOr<size_t> Read(std::span<char> buffer);

  // For a parser that works in place: look at `buffered()`, Consume what was
  // understood, and Fill to wait for at least one more byte.
  std::string_view buffered() const {
    return {data_.get() + begin_, end_ - begin_};
  }
  // Requires `count` <= buffered().size().
  void Consume(size_t count) { begin_ += count; }
  absl::Status Fill();

 private:
  void MakeRoom();
  absl::Status TooLong() const;

  const Stream* stream_;
  size_t limit_;
  std::unique_ptr<char[]> data_;
  size_t capacity_ = 0;
  size_t begin_ = 0;
  size_t end_ = 0;
};

}  // namespace weft

#endif  // WEFT_RUNTIME_IO_BUFFERED_READER_H_
