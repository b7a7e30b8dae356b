#include <algorithm>
#include <memory>
#include <utility>

#include "tests/stress/episodes.h"

namespace weft::soak {
namespace {

// On the heap, so that one that is dropped or copied also shows as a leak or as
// a double free.
using Message = std::unique_ptr<int>;

// Senders and receivers that meet on a few channels in every way there is.
class Exchange {
 public:
  explicit Exchange(Random& random)
      : senders_(random.Scale(3)),
        receivers_(random.Scale(3)),
        each_(random.Scale(9)),
        impatient_(random.OneIn(2)),
        sending_(senders_),
        arrivals_(senders_ * each_) {
    for (int left = random.Between(2, 4); left > 0; --left) {
      channels_.emplace_back(random.Scale(6) - 1);
    }
  }

  void Run(Random& random) {
    Fan(senders_ + receivers_, random, [&](int index, Random& random) {
      index < senders_ ? SendAll(index, random) : ReceiveAll(random);
    });
    for (size_t id = 0; id < arrivals_.size(); ++id) {
      Require(arrivals_[id] == 1, "message %d arrived %d times", id,
              arrivals_[id].load());
    }
    ledger.messages += std::ssize(arrivals_);
  }

 private:
  // A timer would hide a lost wake-up, so only some exchanges have them.
  absl::Duration Patience(Random& random) const {
    return impatient_ && random.OneIn(2) ? random.Moment() / 8
                                         : absl::InfiniteDuration();
  }

  const Channel<Message>& Any(Random& random) const {
    return channels_[random.Between(0, static_cast<int>(channels_.size()) - 1)];
  }

  absl::Status Offer(Message& message, Random& random) {
    const Deadline limit(Patience(random));
    switch (random.Between(0, 2)) {
      case 0:
        return Any(random).Send(std::move(message));
      case 1:
        return Any(random).TrySend(std::move(message));
      default:
        return Select(OnSend(Any(random), std::move(message), [] {}),
                      // NOLINTNEXTLINE(bugprone-use-after-move): one commits.
                      OnSend(Any(random), std::move(message), [] {}),
                      OnTimeout(Patience(random), [] {}),
                      OnTimer(ticker_, [] {}).If(impatient_));
    }
  }

  void Send(int id, Random& random) {
    for (Message message = std::make_unique<int>(id); message != nullptr;) {
      const absl::Status status = Offer(message, random);
      Require(status.ok() || message != nullptr,
              "a failed send took its message");
      Require(!absl::IsOutOfRange(status), "an open channel seemed closed");
    }
  }

  void SendAll(int sender, Random& random) {
    for (int id = sender * each_; id < (sender + 1) * each_; ++id) {
      if (random.OneIn(32)) random.Dither();
      if (planted != Plant::kLostMessage || id != 0) Send(id, random);
      if (planted == Plant::kRepeatedMessage && id == 0) Send(id, random);
    }
    if (--sending_ > 0) return;
    for (const Channel<Message>& channel : channels_) channel.Close();
  }

  void ReceiveAll(Random& random) {
    size_t open = channels_.size();
    std::vector<int> newest(channels_.size() * senders_, -1);
    SelectList cases;
    for (size_t i = 0; i < channels_.size(); ++i) {
      cases.OnRecv(channels_[i], [&, i](absl::StatusOr<Message> message) {
        if (!message.ok()) {
          cases.Enable(i, false);
          --open;
          return;
        }
        const int id = **message;
        ++arrivals_[id];
        Require(std::exchange(newest[i * senders_ + id / each_], id) <= id,
                "message %d was overtaken", id);
      });
    }
    if (impatient_) cases.OnTimer(ticker_, [] {});
    while (open > 0) {
      if (random.OneIn(32)) random.Dither();
      if (impatient_ && random.OneIn(8)) ticker_.Reset(random.Moment() / 8);
      const Deadline limit(Patience(random));
      const absl::Status status = Select(cases);
      if (!absl::IsDeadlineExceeded(status)) RequireOk(status, "Select");
    }
  }

  const int senders_;
  const int receivers_;
  const int each_;
  const bool impatient_;
  Ticker ticker_{absl::Milliseconds(1)};
  std::atomic<int> sending_;
  std::vector<std::atomic<int>> arrivals_;
  std::vector<Channel<Message>> channels_;
};

}  // namespace

void SelectAmongChannels(Random& random) { Exchange(random).Run(random); }

// One token, so that each wake-up is the only thing that can happen next. The
// turns are quick enough for a P to bias its lock.
void PassRoundARing(Random& random) {
  const int size = 1 + random.Scale(4);
  const int laps = random.Scale(12);
  const std::vector<Channel<int>> links(size);
  Fan(size, random, [&](int place, Random& random) {
    for (int lap = 0; lap < laps; ++lap) {
      const int token = lap * size + place;
      if (token > 0) {
        const int got = ValueOf(links[place].Recv(), "Recv");
        Require(got == token, "token %d came in place of %d", got, token);
      }
      if (lap % 256 == 255) random.Dither();
      if (token + 1 == laps * size) return;
      if (planted == Plant::kStall) continue;
      RequireOk(links[(place + 1) % size].Send(token + 1), "Send");
    }
  });
  ledger.messages += laps * size - 1;
}

}  // namespace weft::soak
