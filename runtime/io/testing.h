#ifndef WEFT_RUNTIME_IO_TESTING_H_
#define WEFT_RUNTIME_IO_TESTING_H_

#include <string>
#include <string_view>
#include <utility>

#include "gmock/gmock.h"
#include "observability/snapshot.h"
#include "runtime/sched/outsider.h"
#include "runtime/sched/scheduler.h"
#include "tests/support/fixture.h"

#define EXPECT_OK(status) EXPECT_EQ(status, absl::OkStatus())
#define ASSERT_OK(status) ASSERT_EQ(status, absl::OkStatus())
// `text` is a part of the message.
#define EXPECT_FAILS(status, code, text) \
  EXPECT_PRED3(::weft::test::Fails, status, absl::StatusCode::code, text)

namespace weft::test {

inline bool Fails(const absl::Status& status, absl::StatusCode code,
                  const std::string& text) {
  return status.code() == code &&
         status.message().find(text) != absl::string_view::npos;
}

// The dialling end, then the accepted one.
inline std::pair<Socket, Socket> Connected(
    std::string_view address = "127.0.0.1:0") {
  const Listener listener = Listen(address).value();
  Socket near = Connect(listener.LocalAddress()).value();
  return {std::move(near), listener.Accept().value()};
}

// What one Read gives, or its error's message.
inline std::string ReadOnce(const Stream& stream) {
  std::string text(256, '\0');
  const absl::StatusOr<size_t> count = stream.Read(text);
  return count.ok() ? text.substr(0, *count)
                    : std::string(count.status().message());
}

inline std::string ReadToEnd(const Stream& stream) {
  BufferedReader reader(stream, 1 << 30);
  absl::Status status;
  while (status.ok()) status = reader.Fill();
  EXPECT_EQ(status, EndOfStream());
  return std::string(reader.buffered());
}

// Any loss, repeat or swap changes it.
inline std::string Pattern(size_t size) {
  std::string text(size, '\0');
  uint32_t state = 1;
  for (char& byte : text) byte = (state = state * 1664525 + 1013904223) >> 24;
  return text;
}

// Requires a runtime.
inline const internal::Segment& Segment() {
  return internal::OpenScheduler()->segment();
}

// Returns once this many fibers are parked for `reason`.
inline void AwaitParked(int64_t count = 1, internal::WaitReason reason =
                                               internal::WaitReason::kNetwork) {
  EXPECT_TRUE(Eventually([&] {
    return internal::SumFibers(Segment()).waiting[static_cast<int>(reason)] >=
           count;
  }));
}

}  // namespace weft::test

#endif  // WEFT_RUNTIME_IO_TESTING_H_
