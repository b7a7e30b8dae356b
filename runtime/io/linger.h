// Closing a TCP connection without losing output.
//
// If a socket has unread input when it is closed, or receives input afterwards,
// Linux resets the connection and discards the output that the peer has not yet
// acknowledged. These functions do nothing for other kinds of socket, or for
// one that is closed.

#ifndef WEFT_RUNTIME_IO_LINGER_H_
#define WEFT_RUNTIME_IO_LINGER_H_

#include <cstddef>
#include <optional>

#include "absl/status/status.h"
#include "runtime/io/socket_state.h"
#include "runtime/io/stream.h"

namespace weft::internal {

// The bytes that were written and that the peer has not acknowledged.
size_t GetUnacknowledgedSize(SocketState& socket);

// Discards the input that has arrived, and returns its size. Returns nothing
// if no more can arrive.
std::optional<size_t> DiscardInput(SocketState& socket);

// Discards input until no more can arrive, or until all output is transmitted
// and all but its last `trailer_size` bytes are acknowledged. Counts the
// discarded bytes, and fails as Descriptor::Wait does.
IoResult WaitUntilDelivered(SocketState& socket, size_t trailer_size);

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_IO_LINGER_H_
