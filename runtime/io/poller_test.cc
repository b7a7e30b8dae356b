// Sockets are served whatever happens to the P that polls them.

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <fstream>
#include <optional>
#include <set>
#include <thread>
#include <vector>

#include "runtime/io/testing.h"

namespace weft {
namespace {

using test::ReadOnce;

using PollerTest = test::AtEachProcCount;
WEFT_AT_EACH_PROC_COUNT(PollerTest);

void Echo(const Socket& socket) {
  char byte = 0;
  while (socket.Read({&byte, 1}).ok() && socket.Write({&byte, 1}).ok()) {
  }
}

// Connections whose far ends echo, each on a fiber.
class Echoes {
 public:
  explicit Echoes(int count) {
    for (int i = 0; i < count; ++i) {
      const auto ends = test::Connected();
      clients_.push_back(ends.first);
      far_fds_.insert(ends.second.fd());
      servers_.push_back(Spawn([socket = ends.second] { Echo(socket); }));
    }
    test::AwaitParked(count);
  }

  void ExpectAnswers() const {
    const Deadline hang(absl::Minutes(1));
    for (const Socket& client : clients_) EXPECT_OK(client.Write("x").status);
    for (const Socket& client : clients_) EXPECT_EQ(ReadOnce(client), "x");
  }

  // How many far ends are in each epoll that has any.
  std::vector<int> Shares() const {
    std::vector<int> shares;
    for (const auto& file :
         std::filesystem::directory_iterator("/proc/self/fdinfo")) {
      std::ifstream info(file.path());
      int share = 0;
      int fd = -1;
      for (std::string word; info >> word;) {
        if (word == "tfd:" && info >> fd && far_fds_.contains(fd)) ++share;
      }
      if (share > 0) shares.push_back(share);
    }
    return shares;
  }

 private:
  std::set<int> far_fds_;
  std::vector<Socket> clients_;
  std::vector<Task<>> servers_;
};

// Counts in the yielders' turns, which a loaded machine does not stretch. Each
// takes at least 10 µs, so 100 of them take at least 1 ms.
TEST(FullQueueTest, SocketsAndTimersAreServedWithinAMillisecond) {
  test::RunFiber({.max_procs = 1, .slice = test::kNoPreemption}, [] {
    const auto ends = test::Connected();
    std::atomic<int64_t> turns = 0;
    std::atomic<bool> send = false;
    std::atomic<int64_t> sent_at = 0;
    Scope yielders;
    for (int i = 0; i < 1000; ++i) {
      yielders.Spawn([&] {
        for (; CheckCancelled().ok(); Yield()) {
          if (send.exchange(false)) {
            EXPECT_OK(ends.second.Write("x").status);
            sent_at = turns.load();
          }
          const int64_t end = internal::After(10 * internal::kMicrosecond);
          while (internal::Now() < end) {
          }
          ++turns;
        }
      });
    }
    for (int round = 0; round < 50; ++round) {
      send = true;
      EXPECT_EQ(ReadOnce(ends.first), "x");
      EXPECT_LE(turns - sent_at, 100);
      const int64_t slept_at = turns;
      EXPECT_OK(Sleep(absl::Microseconds(100)));
      EXPECT_LE(turns - slept_at, 110);
    }
  });
}

TEST_P(PollerTest, SocketsAndTimersOfStalledProcsAreServed) {
  for (const bool in_kernel : {false, true}) {
    Run([&] {
      const Echoes echoes(2 * procs());
      std::atomic<int> stalled = 0;
      std::atomic<bool> done = false;
      Scope scope;
      for (int i = 0; i < procs(); ++i) {
        scope.Spawn([&] {
          // Its timer is on this P, unless it is stolen first.
          Task<> sleeper =
              Spawn([] { EXPECT_OK(Sleep(absl::Milliseconds(5))); });
          Yield();
          const auto stall_until = [&](auto condition) {
            while (!condition()) {
              if (in_kernel) usleep(10'000);
            }
          };
          stall_until([&] { return sleeper.IsDone(); });
          ++stalled;
          stall_until([&] { return done.load(); });
        });
      }
      EXPECT_TRUE(test::Eventually([&] { return stalled == procs(); }));
      for (int round = 0; round < 3; ++round) echoes.ExpectAnswers();
      done = true;
    });
  }
}

// Nothing takes the busy P away here, so the other one has to step in.
TEST(BusyProcTest, AnIdleProcServesItsSocketsAndTheyMoveThere) {
  test::RunFiber({.max_procs = 2, .slice = test::kNoPreemption}, [] {
    const Echoes echoes(4);
    EXPECT_EQ(echoes.Shares(), std::vector({2, 2}));
    std::atomic<bool> done = false;
    const std::jthread client([&] {
      EXPECT_TRUE(test::Eventually([&] {
        echoes.ExpectAnswers();
        return echoes.Shares() == std::vector<int>{4};
      }));
      echoes.ExpectAnswers();
      done = true;
    });
    while (!done) {
    }
  });
}

// Each end has a reader and a writer, which wait on different Ps as it moves.
TEST_P(PollerTest, NoEventIsLostWhileSocketsMove) {
  Run([] {
    const Deadline hang(absl::Minutes(1));
    test::InParallel(3, [](int) {
      const auto ends = SocketPair().value();
      const std::string piece(300'000, 'x');
      const int pieces = test::Scaled(200);
      test::InParallel(4, [&](int role) {
        const Socket& end = role % 2 == 0 ? ends.first : ends.second;
        std::string buffer(piece.size(), '\0');
        for (int i = 0; i < pieces; ++i) {
          ASSERT_TRUE(role < 2 ? end.Write(piece).ok()
                               : end.ReadFull(buffer).ok());
        }
      });
    });
  });
}

TEST(BusyWriterTest, GivesWayThoughItNeverWaits) {
  test::RunFiber({.max_procs = 1, .slice = test::kNoPreemption}, [] {
    const auto ends = test::Connected();
    const Task<> other = Spawn([] {});
    std::string piece(16 << 10, 'x');
    for (int i = 0; i < 16; ++i) {
      EXPECT_FALSE(other.IsDone());
      EXPECT_OK(ends.first.Write(piece).status);
      // Not Weft's Read, which might wait.
      for (size_t left = piece.size(); left > 0;) {
        left -=
            std::max<ssize_t>(read(ends.second.fd(), piece.data(), left), 0);
      }
    }
    EXPECT_TRUE(other.IsDone());
  });
}

TEST(AcceptTest, SpreadsConnectionsOverEveryProcsEpoll) {
  test::RunFiber({.max_procs = 4}, [] {
    const Echoes echoes(40);
    EXPECT_EQ(echoes.Shares(), std::vector({10, 10, 10, 10}));
  });
}

TEST_P(PollerTest, SocketsSurviveSetMaxProcs) {
  Run([] {
    const Echoes echoes(16);
    for (const int count : {8, 1, 3, 2, 6, 1}) {
      Task<> meanwhile = Spawn([&] { echoes.ExpectAnswers(); });
      SetMaxProcs(count);
      meanwhile.Join();
      echoes.ExpectAnswers();
    }
  });
}

TEST_P(PollerTest, SocketsOutliveTheirRuntime) {
  const auto ends = test::Connected();
  for (int life = 0; life < 3; ++life) {
    Run([&] {
      Task<std::string> reader = Spawn([&] { return ReadOnce(ends.second); });
      test::AwaitParked();
      EXPECT_OK(ends.first.Write("during").status);
      EXPECT_EQ(reader.Join(), "during");
    });
    EXPECT_OK(ends.first.Write("between").status);
    if (life == 0) {
      EXPECT_EQ(ReadOnce(ends.second), "between");
    } else {
      Run([&] { EXPECT_EQ(ReadOnce(ends.second), "between"); });
    }
  }
}

TEST(AbandonedReaderTest, DoesNotHangClose) {
  const auto ends = test::Connected();
  weft::Run([&] {
    Go([&] { ADD_FAILURE() << ReadOnce(ends.first); });
    test::AwaitParked();
  });
  ends.first.Close();
  EXPECT_EQ(ReadOnce(ends.first), "the socket is closed");
}

TEST_P(PollerTest, ConnectionsAreServedWhenDescriptorsRunOut) {
  Run([] {
    // Accepted ones go to each P in turn, and only one P has opened its poller.
    std::vector<std::pair<Socket, Socket>> connections;
    for (int i = 0; i <= procs(); ++i) connections.push_back(test::Connected());
    rlimit usual{};
    ASSERT_EQ(getrlimit(RLIMIT_NOFILE, &usual), 0);
    const rlimit none = {0, usual.rlim_max};
    for (const auto& [near, far] : connections) {
      Task<std::string> reader = Spawn([&far = far] { return ReadOnce(far); });
      EXPECT_TRUE(test::Eventually([&] {
        return reader.IsDone() ||
               internal::SumFibers(test::Segment())
                       .waiting[static_cast<int>(
                           internal::WaitReason::kNetwork)] > 0;
      }));
      EXPECT_OK(near.Write("x").status);
      EXPECT_EQ(reader.Join(), "x");
      EXPECT_EQ(setrlimit(RLIMIT_NOFILE, &none), 0);
    }
    EXPECT_EQ(setrlimit(RLIMIT_NOFILE, &usual), 0);
  });
}

}  // namespace
}  // namespace weft
