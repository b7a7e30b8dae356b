// What must stay right when a fiber changes threads. tools/matrix also
// builds this with link-time optimisation, under both compilers.

#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <exception>
#include <thread>

#include "tests/support/fixture.h"

namespace weft {
namespace {

// Returns on another thread. A blocked thread loses its P to a waiting fiber,
// and hands its own fiber back to that P when the call ends.
[[gnu::always_inline]] inline void ChangeThread() {
  const int64_t before = syscall(SYS_gettid);
  while (syscall(SYS_gettid) == before) {
    std::atomic<bool> ran = false;
    Task<void> other = Spawn([&] { ran = true; });
    Blocking([&] {
      while (!ran) usleep(100);
    });
    other.Join();
  }
}

constexpr int kMoves = 50;

TEST(MigrationTest, ErrnoIsTheFibersOwn) {
  test::RunFiber({.max_procs = 1}, [] {
    for (int i = 0; i < kMoves; ++i) {
      ASSERT_EQ(close(-1), -1);
      ASSERT_EQ(errno, EBADF);
      ChangeThread();
      ASSERT_EQ(errno, EBADF);
      ASSERT_EQ(access("", F_OK), -1);
      ASSERT_EQ(errno, ENOENT);
    }
  });
}

TEST(MigrationTest, TheThreadIdIsReadAgainAfterEachMove) {
  static std::thread::id (*volatile get_id)() = std::this_thread::get_id;
  test::RunFiber({.max_procs = 1}, [] {
    for (int i = 0; i < kMoves; ++i) {
      ASSERT_EQ(std::this_thread::get_id(), get_id());
      ChangeThread();
      ASSERT_EQ(std::this_thread::get_id(), get_id());
    }
  });
}

TEST(MigrationTest, TheCurrentFiberIsFoundAfterEachMove) {
  test::RunFiber({.max_procs = 1}, [] {
    const FiberLocal<int> mine;
    test::InParallel(4, [&](int index) {
      *mine = index;
      for (int i = 0; i < kMoves; ++i) {
        const Deadline limit(index % 2 == 0 ? absl::ZeroDuration()
                                            : absl::Hours(1));
        ChangeThread();
        ASSERT_EQ(*mine, index);
        ASSERT_EQ(CheckCancelled().ok(), index % 2 != 0);
      }
    });
  });
}

TEST(MigrationTest, ValuesInRegistersSurvive) {
  test::RunFiber({.max_procs = 2}, [] {
    const auto mix = [](int seed, auto pause) {
      double real = seed;
      long double wide = seed;
      uint64_t whole = seed;
      for (int i = 0; i < 20'000; ++i) {
        real = real * 0.5 + i;
        wide = wide * 0.25L + i;
        whole = whole * 31 + i;
        pause();
      }
      return std::tuple(real, wide, whole);
    };
    test::InParallel(6, [&](int index) {
      EXPECT_EQ(mix(index, [] { Yield(); }), mix(index, [] {}));
    });
  });
}

class ParksWhenDestroyed {
 public:
  explicit ParksWhenDestroyed(int uncaught) : uncaught_(uncaught) {}
  ~ParksWhenDestroyed() {
    Yield();
    ChangeThread();
    EXPECT_EQ(std::uncaught_exceptions(), uncaught_);
  }

 private:
  int uncaught_;
};

TEST(MigrationTest, ExceptionsStayWithTheirFiber) {
  test::RunFiber({.max_procs = 1}, [] {
    test::InParallel(8, [](int index) {
      EXPECT_EQ(std::current_exception(), nullptr);
      try {
        try {
          const ParksWhenDestroyed unwinding(1);
          throw index;  // NOLINT(hicpp-exception-baseclass)
        } catch (int) {
          {
            const ParksWhenDestroyed handling(0);
          }
          throw;
        }
      } catch (int thrown) {
        EXPECT_EQ(thrown, index);
      }
      EXPECT_EQ(std::current_exception(), nullptr);
    });
  });
}

}  // namespace
}  // namespace weft
