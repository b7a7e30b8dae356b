#include "runtime/io/buffered_reader.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "absl/strings/str_cat.h"

namespace weft {
namespace {

constexpr size_t kFirstCapacity = 4 << 10;
// A busy stream's buffer grows to this. Only one long piece takes it further.
constexpr size_t kUsualCapacity = 64 << 10;

}  // namespace

absl::StatusOr<std::string_view> BufferedReader::ReadLine() {
  absl::StatusOr<std::string_view> line = ReadUntil("\n");
  if (line.ok() && line->ends_with('\r')) line->remove_suffix(1);
  return line;
}

absl::StatusOr<std::string_view> BufferedReader::ReadUntil(
    std::string_view delimiter) {
  for (size_t searched = 0;;) {
    const std::string_view text = buffered();
    if (const size_t at = text.find(delimiter, searched); at != text.npos) {
      Consume(at + delimiter.size());
      return text.substr(0, at);
    }
    searched = text.size() - std::min(text.size(), delimiter.size() - 1);
    if (absl::Status filled = Fill(); !filled.ok()) return filled;
  }
}

absl::StatusOr<std::string_view> BufferedReader::ReadExactly(size_t count) {
  if (count > limit_) return TooLong();
  while (buffered().size() < count) {
    if (absl::Status filled = Fill(); !filled.ok()) return filled;
  }
  const std::string_view piece = buffered().substr(0, count);
  Consume(count);
  return piece;
}

absl::StatusOr<size_t> BufferedReader::Read(std::span<char> buffer) {
  if (buffered().empty() && !buffer.empty()) {
    if (buffer.size() >= kFirstCapacity) return stream_->Read(buffer);
    if (absl::Status filled = Fill(); !filled.ok()) return filled;
  }
  const size_t count = buffered().copy(buffer.data(), buffer.size());
  Consume(count);
  return count;
}

absl::Status BufferedReader::Fill() {
  if (buffered().size() >= limit_) return TooLong();
  if (end_ == capacity_ || begin_ == end_) MakeRoom();
  const absl::StatusOr<size_t> read =
      stream_->Read({data_.get() + end_, capacity_ - end_});
  if (!read.ok()) return read.status();
  end_ += *read;
  return absl::OkStatus();
}

void BufferedReader::MakeRoom() {
  const std::string_view kept = buffered();
  const size_t filled = end_ == capacity_ ? 2 * capacity_ : capacity_;
  const size_t wanted = std::min(
      limit_, std::max(2 * kept.size(),
                       std::clamp(filled, kFirstCapacity, kUsualCapacity)));
  std::unique_ptr<char[]> old;
  if (wanted > capacity_ || (wanted < capacity_ && kept.empty())) {
    old = std::exchange(data_, std::make_unique_for_overwrite<char[]>(wanted));
    capacity_ = wanted;
  }
  if (!kept.empty()) std::memmove(data_.get(), kept.data(), kept.size());
  begin_ = 0;
  end_ = kept.size();
}

absl::Status BufferedReader::TooLong() const {
  return absl::ResourceExhaustedError(absl::StrCat(
      "a piece of input is longer than the limit of ", limit_, " bytes"));
}

}  // namespace weft
