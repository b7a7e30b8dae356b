#include "daemon/trace/stream.h"

namespace weft::daemon {

using internal::trace::EventKind;

bool Stream::NextPiece() {
  malformed_ = !cursor_.ok();
  if (malformed_ || next_piece_ == pieces_.size()) return false;
  if (next_piece_ > 0 && pieces_[next_piece_ - 1].settled) settled_ = time_;
  const Piece& piece = pieces_[next_piece_++];
  cursor_ = internal::trace::Cursor(piece.events);
  dropped_ += std::min<uint64_t>(piece.header.dropped, UINT32_MAX);
  if (piece.header.begins_block != 0) {
    event_.time = 0;
    thread_ = 0;
    stacks_.fill(0);
    sites_.fill(0);
  }
  return true;
}

void Stream::Define() {
  if (event_.kind == EventKind::kThread) {
    thread_ = thread(0);
  } else if (const size_t slot = Slot(number(0)); slot == 0) {
    cursor_.Fail();
  } else if (event_.kind == EventKind::kStack) {
    stacks_[slot] = tables_.Stack(event_.texts[0]);
  } else {
    sites_[slot] = tables_.Site(event_.texts[0], event_.texts[1], number(1));
  }
}

}  // namespace weft::daemon
