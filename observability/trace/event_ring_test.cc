#include "observability/trace/event_ring.h"

#include <sys/mman.h>

#include <atomic>
#include <cstdint>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "gtest/gtest.h"

namespace weft::internal::trace {
namespace {

class EventRingTest : public testing::Test {
 protected:
  static constexpr size_t kSize = EventRing::kMinBlocks * EventRing::kBlockSize;

  ~EventRingTest() override { munmap(memory_, kSize); }

  // Event n is a task of fiber n, at time n, with a name that follows from n.
  static std::string NameOf(uint64_t n) {
    return std::string(n * 7919 % 300, static_cast<char>('a' + n % 26));
  }
  void Write(uint64_t count) {
    for (const uint64_t end = written_ + count; written_ < end; ++written_) {
      const auto time = static_cast<int64_t>(written_);
      ring_.Begin(time).Put<EventKind::kTaskBegin>(
          time, written_, 0, std::string_view(NameOf(written_)));
      ring_.Commit();
    }
  }

  // Checks that it gets each event whole and in order, or is told of its loss.
  struct Reader {
    void CatchUp(EventRing& ring) {
      ring.Read(position, [this](const EventRing::Piece& piece) {
        next += piece.dropped;
        dropped += piece.dropped;
        if (piece.begins_block) event = {};
        Cursor cursor(piece.events);
        for (; ReadEvent(cursor, event); ++next) {
          ASSERT_EQ(event.numbers[0], next);
          ASSERT_EQ(event.time, next);
          ASSERT_EQ(event.texts[0], NameOf(next));
        }
        EXPECT_TRUE(cursor.ok());
      });
    }

    EventRing::Position position;
    Event event;
    uint64_t next = 0;
    uint64_t dropped = 0;
  };

  char* memory_ =
      static_cast<char*>(mmap(nullptr, kSize, PROT_READ | PROT_WRITE,
                              MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  EventRing ring_{{memory_, kSize}};
  uint64_t written_ = 0;
};

TEST_F(EventRingTest, OnlyAReaderThatFallsBehindLosesEvents) {
  std::mt19937 random(1);
  Reader prompt;
  Reader idle;
  for (int round = 0; round < 300; ++round) {
    Write(random() % 1000);
    prompt.CatchUp(ring_);
    if (random() % 20 == 0) idle.CatchUp(ring_);
  }
  idle.CatchUp(ring_);
  EXPECT_EQ(prompt.next, written_);
  EXPECT_EQ(prompt.dropped, 0);
  EXPECT_EQ(idle.next, written_);
  EXPECT_GT(idle.dropped, 0);
}

TEST_F(EventRingTest, TheWriterGoesRoundAReaderThatIsStuck) {
  Write(10);
  EventRing::Position position;
  ring_.Read(position, [&](const EventRing::Piece& piece) {
    const std::string before(piece.events);
    Write(20'000);
    EXPECT_EQ(piece.events, before);
  });
  Reader reader;
  reader.CatchUp(ring_);
  EXPECT_EQ(reader.next, written_);
}

TEST_F(EventRingTest, ReadersBesideTheWriterAccountForEveryEvent) {
  std::atomic<bool> done = false;
  std::vector<Reader> readers(3);
  std::vector<std::jthread> threads;
  threads.reserve(readers.size());
  for (Reader& reader : readers) {
    threads.emplace_back([&] {
      for (; !done; std::this_thread::yield()) reader.CatchUp(ring_);
      reader.CatchUp(ring_);
    });
  }
  Write(200'000);
  done = true;
  threads.clear();
  for (const Reader& reader : readers) EXPECT_EQ(reader.next, written_);
}

TEST_F(EventRingTest, FindsTheBlockOfATimeWithinTheLimit) {
  Write(20'000);
  const auto read_from = [&](int64_t time, size_t blocks) {
    Reader reader;
    reader.position = ring_.Find(time, blocks);
    reader.next = reader.position.events;
    const uint64_t first = reader.next;
    EXPECT_EQ(reader.position.time, first);
    reader.CatchUp(ring_);
    EXPECT_EQ(reader.next, written_);
    EXPECT_EQ(reader.dropped, 0);
    return first;
  };
  constexpr uint64_t kPerBlock = 450;  // At most.
  EXPECT_LE(read_from(19'000, 8), 19'000);
  EXPECT_GT(read_from(19'000, 8), 19'000 - kPerBlock);
  EXPECT_GT(read_from(0, 2), written_ - 2 * kPerBlock);
  EXPECT_LT(read_from(0, 100), written_ - 4 * kPerBlock);
}

}  // namespace
}  // namespace weft::internal::trace
