// Weft: fibers on a pinned, preemptive, work-stealing scheduler.

#ifndef WEFT_RUNTIME_WEFT_H_
#define WEFT_RUNTIME_WEFT_H_

// IWYU pragma: begin_exports
#include "observability/stats.h"
#include "runtime/base/fresh_errno.h"
#include "runtime/base/fresh_thread_id.h"
#include "runtime/io/buffered_reader.h"
#include "runtime/io/poll.h"
#include "runtime/io/socket.h"
#include "runtime/options.h"
#include "runtime/runtime.h"
#include "runtime/sync/background.h"
#include "runtime/sync/blocking.h"
#include "runtime/sync/channel.h"
#include "runtime/sync/cond_var.h"
#include "runtime/sync/fiber_local.h"
#include "runtime/sync/go.h"
#include "runtime/sync/mutex.h"
#include "runtime/sync/once.h"
#include "runtime/sync/scope.h"
#include "runtime/sync/select.h"
#include "runtime/sync/select_list.h"
#include "runtime/sync/semaphore.h"
#include "runtime/sync/shared_mutex.h"
#include "runtime/sync/signals.h"
#include "runtime/sync/task.h"
#include "runtime/sync/this_fiber.h"
#include "runtime/sync/thread_stack.h"
#include "runtime/sync/timer.h"
#include "runtime/sync/wait_group.h"
#include "runtime/trace.h"
// IWYU pragma: end_exports

#endif  // WEFT_RUNTIME_WEFT_H_
