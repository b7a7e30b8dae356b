#ifndef WEFT_RUNTIME_SCHED_NODE_H_
#define WEFT_RUNTIME_SCHED_NODE_H_

#include "observability/segment.h"
#include "runtime/base/relaxed.h"
#include "runtime/memory/pages.h"
#include "runtime/queue/node_queue.h"
#include "runtime/sched/fiber_pool.h"

namespace weft::internal {

// What the Ps of one NUMA node share.
struct Node : NodeAllocated {
  Node(int memory, NodeCounters& counters)
      : queue(memory),
        memory(memory),
        fibers(FiberPool::Of(memory)),
        counters(counters) {}

  NodeQueue queue;
  const int memory;  // The node to allocate from, or -1 for any.
  FiberPool& fibers;
  NodeCounters& counters;
  Relaxed<int> procs;
};

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_SCHED_NODE_H_
