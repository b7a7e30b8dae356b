#ifndef WEFT_RUNTIME_SYNC_SELECT_LIST_H_
#define WEFT_RUNTIME_SYNC_SELECT_LIST_H_

#include <cstddef>
#include <memory>
#include <utility>
#include <variant>
#include <vector>

#include "absl/status/status.h"
#include "runtime/sync/select.h"

namespace weft {

// Cases that are put together at run time, for any number of Selects by one
// fiber at a time. It keeps its channels alive, but not its timers. Each method
// that adds a case is like the function of the same name, and returns the
// case's index, from 0.
class SelectList {
 public:
  template <typename T, typename F>
  size_t OnRecv(const Channel<T>& channel, F handler) {
    return Add(weft::OnRecv(channel, std::move(handler)), channel);
  }

  // Each Select offers what is then in `*value`, and moves it only if sent.
  template <typename T, typename F>
  size_t OnSend(const Channel<T>& channel, T* value, F handler) {
    return Add(weft::OnSend(channel, std::move(*value), std::move(handler)),
               channel);
  }

  template <typename F>
  size_t OnTimer(internal::TickSource& timer, F handler) {
    return Add(weft::OnTimer(timer, std::move(handler)));
  }

  // Each Select waits for `delay` afresh.
  template <typename F>
  size_t OnTimeout(Interval delay, F handler) {
    return Add(weft::OnTimeout(delay, std::move(handler)));
  }

  // Of several, the first that is enabled counts.
  template <typename F>
  size_t Default(F handler) {
    return Add(weft::Default(std::move(handler)));
  }

  // Cases start enabled. A handler may call this, and may add cases. Throws
  // std::out_of_range if there is no such case.
  void Enable(size_t index, bool enabled);

  size_t size() const { return arms_.size(); }

 private:
  friend absl::Status Select(SelectList& cases);

  struct Entry {
    virtual ~Entry() = default;
    virtual internal::Arm arm() = 0;
    virtual absl::Status Finish(internal::Attempt attempt) = 0;
  };

  template <typename C, typename Handle>
  struct EntryOf final : Entry {
    EntryOf(C inner, Handle handle)
        : inner(std::move(inner)), handle(std::move(handle)) {}
    internal::Arm arm() override { return inner.arm(); }
    absl::Status Finish(internal::Attempt attempt) override {
      return inner.Finish(attempt);
    }

    C inner;
    Handle handle;
  };

  template <typename C, typename Handle = std::monostate>
  size_t Add(C inner, Handle handle = {}) {
    return Append(std::make_unique<EntryOf<C, Handle>>(std::move(inner),
                                                       std::move(handle)));
  }
  size_t Append(std::unique_ptr<Entry> entry);

  std::vector<std::unique_ptr<Entry>> entries_;
  std::vector<internal::Arm> arms_;
};

absl::Status Select(SelectList& cases);

}  // namespace weft

#endif  // WEFT_RUNTIME_SYNC_SELECT_LIST_H_
