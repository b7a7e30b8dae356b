// The second of two Ps is retired, and perhaps brought back, while it has two
// runnable fibers. Fiber 0 waits for a timer or for a socket, and then ends.

#define PROCS 2

bool event_came;     // The timer is due, or the socket readable.
byte home = 7;       // Descriptor::home_
bool fiber_waits;    // Descriptor::sleepers_
bool descriptor_locked;
bool retired[PROCS];
bool on_timer;
bool begun;
bool resized;

#define SOCKET_READY(p) (event_came && home == (p) && fiber_waits)
#define HAS_WORK(p) \
  (queue[p] != 0 || node_queue != 0 || event_came && timers[p] != 0 || \
   SOCKET_READY(p))
// It sleeps until the earliest timer that it had before.
#define SLEEP_ENDS(p) (timed && event_came || SOCKET_READY(p))
#include "idle.inc"

inline lock_descriptor() {
  atomic { !descriptor_locked -> descriptor_locked = true }
}

// The rest of Scheduler::Retire, once it has let go of the P.
inline retire(p) {
  atomic {  // Descriptor::Evict
    !descriptor_locked ->
    if
    :: home == p ->
      home = NONE;
      node_queue = node_queue | fiber_waits;
      fiber_waits = false
    :: else
    fi
  }
#ifndef RETIRE_WAKES_NOBODY
  wake(0);
  summon()
#endif
}

// Descriptor::WaitOnFiber
inline wait_for_socket() {
  lock_descriptor();
  if
  :: home == NONE ->  // Descriptor::Register
    choose(other, BIT(PROCS) - 1);  // The thread may have lost its P since.
#ifndef REGISTER_IGNORES_RETIRED
    other = (retired[other] -> 0 : other);
#endif
    atomic { home = other; other = 0 }
  :: else
  fi;
  atomic {
    running = running & ~BIT(0);
    fiber_waits = true;
    descriptor_locked = false
  }
}

// RunFibers. A retired P's thread stands for whichever spare it gets next.
active [PROCS] proctype Machine() {
  byte fiber = NONE, other, victim;
  bool spinning, watching, timed;
  begun;
  do
  :: atomic {  // Scheduler::Retire
      !retired[_pid] && IS_SURPLUS(_pid) ->
      node_queue = node_queue | queue[_pid];
      timers[0] = timers[0] | timers[_pid];
      queue[_pid] = 0;
      timers[_pid] = 0;
      with_loot = with_loot & ~BIT(_pid);
      retired[_pid] = true
    }
    retire(_pid)
  :: atomic {  // Processor::Housekeep, which quick turns may skip.
      !retired[_pid] && (!IS_SURPLUS(_pid) || queue[_pid] != 0) ->
      if
      :: event_came && timers[_pid] != 0 ->
        queue[_pid] = queue[_pid] | BIT(0);
        timers[_pid] = 0
      :: SOCKET_READY(_pid) ->
        queue[_pid] = queue[_pid] | BIT(0);
        fiber_waits = false
      :: else
      fi;
      pick(_pid)
    }
    if
    :: fiber == NONE -> search(_pid)
    :: atomic {  // BeginPark, StartTimer
        fiber == 0 && on_timer && !event_came ->
        running = running & ~BIT(0);
        timers[_pid] = BIT(0)
      }
    :: fiber == 0 && !on_timer && !event_came -> wait_for_socket()
    :: fiber == 1 || fiber == 0 && event_came -> finish()
    fi
  od
}

// Scheduler::Place
inline shrink() {
  proc_count = 1;
#ifndef SURPLUS_NOT_WOKEN
  wake(1)
#endif
}
inline grow() {
  proc_count = 2;
  retired[1] = false  // MachinePool::Staff
}

active proctype Placer() {
  byte other;
  atomic {
    if
    :: on_timer = true
    :: on_timer = false
    fi;
    queue[1] = BIT(0) | BIT(1);
    begun = true
  }
  shrink();
#ifdef SOAK
  grow();
  shrink();
#endif
  if
  :: grow()
  :: true
  fi;
  resized = true
}

active proctype World() { event_came = true }

ltl nothing_is_stranded {
  <>[] (finished == 3 && resized && retired[1] == (proc_count == 1))
}
