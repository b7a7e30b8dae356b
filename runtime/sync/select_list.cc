#include "runtime/sync/select_list.h"

#include <stdexcept>

#include "absl/strings/str_format.h"

namespace weft {

void SelectList::Enable(size_t index, bool enabled) {
  if (index >= size()) {
    throw std::out_of_range(absl::StrFormat(
        "weft: a SelectList of %d cases has no case %d", size(), index));
  }
  arms_[index] = enabled ? entries_[index]->arm() : internal::Arm();
}

size_t SelectList::Append(std::unique_ptr<Entry> entry) {
  // The two must stay in step if memory runs out.
  entries_.resize(size() + 1);
  arms_.push_back(entry->arm());
  entries_.back() = std::move(entry);
  return size() - 1;
}

absl::Status Select(SelectList& cases) {
  internal::MaybeSwitch();
  const internal::Choice choice = internal::Choose(cases.arms_);
  return choice.attempt == internal::Attempt::kWouldWait
             ? internal::ToStatus(choice.outcome)
             : cases.entries_[choice.index]->Finish(choice.attempt);
}

}  // namespace weft
