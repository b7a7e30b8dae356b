// All the C++ in the README and the manual compiles, and what can run here
// does.

#include <weft/dns.h>
#include <weft/testing.h>
#include <weft/tls.h>
#include <weft/weft.h>
#include <weft/xdp.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <functional>
#include <mutex>
#include <optional>
#include <shared_mutex>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "tests/support/fixture.h"
#include "tests/vm/guest_cgroup.h"

// Last, as it includes no headers but some of those above.
#include "docs/snippets.h"

namespace {

using namespace concurrency_page;  // NOLINT(google-build-using-namespace)

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-parameter"
#pragma GCC diagnostic ignored "-Wunused-result"
#pragma GCC diagnostic ignored "-Wunused-value"
[[maybe_unused]] int FromGo(void (*f)(), absl::Duration d, int v,
                            weft::Channel<int> ch, weft::Channel<int> out,
                            weft::Timer& timer, weft::Mutex& mu,
                            weft::Socket conn, std::span<char> buffer, int fd) {
#include "docs/idioms.h"
  return 0;
}
#pragma GCC diagnostic pop

TEST(Docs, TheReadmesProgramWorks) { EXPECT_EQ(readme_page::main(), 0); }

TEST(Docs, ARuntimeShutsDown) {
  EXPECT_EQ(runtime_page::RunForAMoment(), absl::OkStatus());
}

TEST(Docs, TheGuidesServiceAnswersAndStops) {
  weft::test::RunFiber({.max_procs = 2}, [] {
    const weft::Listener listener = weft::Listen("127.0.0.1:0").value();
    weft::Task<absl::Status> server =
        weft::Spawn([&] { return guide_page::Serve(listener); });
    const weft::Socket client = weft::Connect(listener.LocalAddress()).value();
    weft::BufferedReader reader(client);
    EXPECT_TRUE(client.Write("price\n").ok());
    EXPECT_EQ(reader.ReadLine().value(), "98");
    server.Cancel();
    EXPECT_TRUE(absl::IsCancelled(server.Join()));
    EXPECT_TRUE(weft::IsEndOfStream(reader.ReadLine().status()));
  });
}

TEST(Docs, TheConcurrencyExamplesWork) {
  weft::test::RunFiber({.max_procs = 2}, [] {
    EXPECT_EQ(AddInParallel(), 3);
    EXPECT_EQ(
        CheckAll({"a"},
                 [](const auto& host) { return absl::AbortedError(host); }),
        absl::AbortedError("a"));
    EXPECT_EQ(SumOfSquares(100).value(), 338350);

    const weft::Channel<int> in;
    const weft::Channel<int> out;
    weft::Task<absl::Status> relay =
        weft::Spawn([&] { return KeepLatest(in, out); });
    EXPECT_TRUE(in.Send(1).ok() && in.Send(2).ok());
    EXPECT_EQ(out.Recv().value(), 2);
    in.Close();
    EXPECT_TRUE(absl::IsOutOfRange(relay.Join()));

    const weft::Channel<int> full(2);
    EXPECT_TRUE(full.Send(3).ok() && full.Send(4).ok());
    full.Close();
    EXPECT_EQ(SumAll({in, full}).value(), 7);

    int flushes = 0;
    EXPECT_EQ(FlushUntilSignalled([&] {
                if (++flushes == 2) raise(SIGINT);
              }),
              absl::OkStatus());
    EXPECT_GE(flushes, 2);
  });
}

}  // namespace
