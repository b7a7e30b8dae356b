#include <sys/socket.h>

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>

#include "tests/stress/episodes.h"

namespace weft::soak {
namespace {

std::pair<Socket, Socket> ConnectOverTcp(Random& random) {
  const Listener listener = ValueOf(Listen("127.0.0.1:0"), "Listen");
  Task<Socket> accepted =
      Spawn(Counted([&] { return ValueOf(listener.Accept(), "Accept"); }));
  random.Dither();
  Socket near = ValueOf(Connect(listener.LocalAddress()), "Connect");
  // It ends with a reset, or TIME_WAIT would use up the machine's ports.
  const linger abrupt = {.l_onoff = 1, .l_linger = 0};
  setsockopt(near.fd(), SOL_SOCKET, SO_LINGER, &abrupt, sizeof(abrupt));
  return {std::move(near), accepted.Join()};
}

std::pair<Socket, Socket> ConnectSomehow(Random& random) {
  ++ledger.connections;
  if (random.OneIn(2)) return ConnectOverTcp(random);
  std::pair<Socket, Socket> ends = ValueOf(SocketPair(), "SocketPair");
  // So that writers have to wait too.
  RequireOk(ends.first.SetOption(SOL_SOCKET, SO_SNDBUF, 4096), "SetOption");
  return ends;
}

// Each of these moves `size` bytes, in pieces, and goes on after a deadline.
class Mover {
 public:
  explicit Mover(Random& random)
      : random_(random), impatient_(random.OneIn(2)) {}

  void Write(const Socket& socket, std::string_view text) {
    while (!text.empty()) {
      random_.Dither();
      const Deadline limit(Patience());
      const IoResult sent = socket.Write(text.substr(0, random_.Scale(17)));
      if (!absl::IsDeadlineExceeded(sent.status)) {
        RequireOk(sent.status, "Write");
      }
      text.remove_prefix(sent.count);
    }
  }

  // At least one byte, and at most `most`.
  std::string Read(const Socket& socket, size_t most) {
    std::string text(std::min<size_t>(most, random_.Scale(17)), '\0');
    for (;;) {
      const Deadline limit(Patience());
      if (random_.OneIn(16)) WaitReadable(socket.fd()).IgnoreError();
      const absl::StatusOr<size_t> count = socket.Read(text);
      if (absl::IsDeadlineExceeded(count.status())) continue;
      text.resize(ValueOf(count, "Read"));
      return text;
    }
  }

 private:
  absl::Duration Patience() {
    return impatient_ && random_.OneIn(2) ? random_.Moment()
                                          : absl::InfiniteDuration();
  }

  Random& random_;
  const bool impatient_;
};

void EchoOnce(Random& random) {
  const std::pair<Socket, Socket> ends = ConnectSomehow(random);
  std::string text(random.Scale(18), '\0');
  auto state = static_cast<uint32_t>(random.Seed());
  for (char& byte : text) byte = (state = state * 1664525 + 1013904223) >> 24;
  Fan(3, random, [&](int role, Random& random) {
    Mover mover(random);
    if (role == 0) return mover.Write(ends.first, text);
    for (std::string_view rest = text; !rest.empty();) {
      const std::string piece =
          mover.Read(role == 1 ? ends.second : ends.first, rest.size());
      Require(rest.starts_with(piece), "a socket gave the wrong bytes");
      rest.remove_prefix(piece.size());
      if (role == 1) mover.Write(ends.second, piece);
    }
  });
  ledger.socket_bytes += 2 * std::ssize(text);
  ends.first.Close();
}

}  // namespace

void Echo(Random& random) {
  Fan(random.Scale(3), random, [](int, Random& random) { EchoOnce(random); });
}

// Other episodes reuse the numbers at once, and must see nothing stale.
void CloseUnderWaiters(Random& random) {
  const std::pair<Socket, Socket> ends = ConnectSomehow(random);
  const bool by_peer = random.OneIn(2);
  Fan(1 + random.Scale(2), random, [&](int index, Random& random) {
    random.Dither();
    if (index == 0) return (by_peer ? ends.first : ends.second).Close();
    char byte = 0;
    const absl::Status status = ends.second.Read({&byte, 1}).status();
    Require(
        absl::IsOutOfRange(status) || (by_peer && absl::IsUnavailable(status)),
        "reading a closed socket gave %s", status.ToString());
  });
  ends.first.Close();
}

}  // namespace weft::soak
