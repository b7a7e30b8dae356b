#include "runtime/sync/channel_core.h"

#include <mutex>
#include <stdexcept>
#include <utility>

#include "absl/strings/str_format.h"
#include "runtime/sched/fiber.h"

namespace weft::internal {
namespace {

// A wait may be woken only once, so all but the first get a ticket that matches
// no wait.
Wakeup Rouse(Selection& selection) {
  Wakeup wakeup = selection.parked.wakeup;
  if (std::exchange(selection.roused, true)) wakeup.ticket = kContested;
  return wakeup;
}

}  // namespace

bool Selection::Claim(ChannelWaiter& waiter) {
  const std::lock_guard hold(lock);
  if (winner != nullptr) return false;
  winner = &waiter;
  if (!roused) roused_by_winner = true;
  waiter.wakeup = Rouse(*this);
  return true;
}

Wakeup Selection::Nudge() {
  const std::lock_guard hold(lock);
  return Rouse(*this);
}

void ChannelCore::Close() {
  MaybeSwitch();
  Wakeups wakeups;
  const std::lock_guard hold(lock);
  closed.Set(true);
  while (const Waiter* waiter = Take(receivers)) wakeups.Add(*waiter);
  while (const Waiter* waiter = Take(senders)) wakeups.Add(*waiter);
}

absl::Status ChannelCore::ToError(Attempt attempt) {
  // A message would cost every turn of a polling loop an allocation.
  return attempt == Attempt::kWouldWait
             ? absl::UnavailableError("")
             : absl::OutOfRangeError("the channel is closed");
}

size_t ChannelCore::CheckCapacity(size_t capacity, size_t element_size) {
  constexpr size_t kMaxBytes = size_t{1} << 40;
  if (capacity <= kMaxBytes / element_size) return capacity;
  // Signed, as the usual cause is a negative number.
  throw std::length_error(absl::StrFormat(
      "weft: a channel's capacity must be from 0 to %d (1 TiB), not %d",
      kMaxBytes / element_size, static_cast<ptrdiff_t>(capacity)));
}

}  // namespace weft::internal
