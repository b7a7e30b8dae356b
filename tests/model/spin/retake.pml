// The monitor takes a P from a thread that is about to come back to it.
//
// There are one P, two threads and no more to be had. Fiber 0 blocks until
// fiber 1 has begun, and fiber 1 until fiber 0 has ended. So the monitor has to
// act, and it may also do so at any other time. The stop signal may come between
// any two steps of a fiber.

#define PROCS 1
#define THREADS 2

byte owner = 0;
byte ready_threads;  // And HogQueue::stopped.

#define HAS_WORK(p) \
  (queue[p] != 0 || node_queue != 0 || ready_threads != 0 || owner != _pid)
#define SLEEP_ENDS(p) false
#include "idle.inc"

bool locked;  // OwnerLock
bool new_turn = true;  // Since the monitor last looked.
byte spares = BIT(1);
bool vacant;
byte in_fiber;  // Machine::fiber
byte evicted;   // Machine::evicted_from
byte woken = BIT(0);  // Machine::wake
byte fiber_of[THREADS];

byte line[2];  // Where each fiber is in its code.
// Bounds on needless evictions, and on stops.
#ifdef SOAK
byte whims = 3, stops = 3;
#else
byte whims = 1, stops = 1;
#endif

bool only_the_owner_enters = true;
bool only_waiting_threads_are_granted = true;
byte waiting = BIT(0) | BIT(1);

#define MAY_GO_ON(f) \
  (line[f] != 1 || (f == 0 -> line[1] > 0 : HAS(finished, 0)))

inline lock() { atomic { !locked -> locked = true } }

// Enter, OwnerLock::EnterUnbiased. Sets `entered`.
inline enter() {
  if
  :: owner != _pid -> entered = false
  :: else ->
    lock();
#ifdef OWNER_NOT_RECHECKED
    entered = true;
#else
    entered = owner == _pid;
#endif
    only_the_owner_enters = !entered || owner == _pid;
    assert(only_the_owner_enters);
    locked = entered
  fi
}

// Processor::GrantTo, for the thread in `other`.
inline grant() {
  atomic {
    only_waiting_threads_are_granted = HAS(waiting, other);
    assert(only_waiting_threads_are_granted);
    waiting = waiting & ~BIT(other);
    owner = other;
    new_turn = new_turn || HAS(in_fiber, other)
  }
  locked = false;
  atomic { woken = woken | BIT(other); other = 0 }
}

// MachinePool::Staff
inline staff() {
  owner = NONE;
  atomic {
    choose(other, spares);
    spares = spares & ~BIT(other);
    vacant = other == NONE
  }
  if
  :: other != NONE -> grant()
  :: else -> locked = false
  fi
}

inline await_wake() {
  atomic {
    HAS(woken, _pid) ->
    woken = woken & ~BIT(_pid);
    waiting = waiting & ~BIT(_pid)
  }
}

// ThreadQueue::Pop, into `other`.
inline pop_thread() {
  atomic {
    choose(other, ready_threads);
    ready_threads = ready_threads & ~BIT(other)
  }
}

// MachinePool::ThreadMain
active [THREADS] proctype Machine() {
  byte fiber = NONE, other, victim;
  bool spinning, watching, timed, entered;
awaiting:
  await_wake();
scheduling:  // RunFibers
  enter();
picking:
  if
  :: !entered -> goto without_proc
  :: entered && ready_threads != 0 ->  // Processor::PickFrom
    pop_thread();
    if
    :: other != NONE -> grant(); goto without_proc
    :: else -> goto picking
    fi
  :: entered && (ready_threads == 0 || (queue[0] | node_queue) != 0) -> pick(0)
  fi;
  if
  :: fiber == NONE -> locked = false; search(0); goto scheduling
  :: else ->
    atomic {
      new_turn = true;
      in_fiber = in_fiber | BIT(_pid);
      fiber_of[_pid] = fiber
    }
    locked = false
  fi;

  do  // The fiber's own code.
  :: atomic { line[fiber] < 2 && MAY_GO_ON(fiber) -> line[fiber]++ }
  :: atomic { HAS(evicted, _pid) && stops > 0 -> stops-- }  // StopIfEvicted
    enter();
    if
    :: entered -> locked = false
    :: else ->
      evicted = evicted & ~BIT(_pid);  // ClearEviction
      atomic {
        waiting = waiting | BIT(_pid);
        ready_threads = ready_threads | BIT(_pid)
      }
      wake(0);
      await_wake()
    fi
  :: line[fiber] == 2 ->  // ~BlockingCall
    line[fiber] = 3;
    if
    :: HAS(evicted, _pid) ->  // BeginYield
      enter();
      running = running & ~BIT(fiber);
      if
      :: entered -> queue[0] = queue[0] | BIT(fiber)
      :: else -> inject(fiber)  // YieldSlowly
      fi;
      break
    :: else
    fi
  :: line[fiber] == 3 -> enter(); finish(); break  // Finish
  od;
  atomic { in_fiber = in_fiber & ~BIT(_pid); fiber = NONE }
  goto picking;

without_proc:
  evicted = evicted & ~BIT(_pid);  // EndEviction
  atomic {                         // MachinePool::AwaitProc
    waiting = waiting | BIT(_pid);
    entered = vacant;
    spares = spares | !vacant << _pid;
    vacant = false
  }
  if
  :: entered -> lock(); other = _pid; grant()
  :: else
  fi;
  goto awaiting
}

#define WORK_WAITS ((queue[0] | node_queue | ready_threads) != 0)
#define OWNER_IN(set) (owner != NONE && HAS(set, owner))

active proctype Monitor() {
  byte other, seen_owner;
  inject(0);
  inject(1);
  do
  :: atomic {  // Monitor::Inspect, ConsiderEviction
      if
      :: OWNER_IN(in_fiber) && !MAY_GO_ON(fiber_of[owner]) && WORK_WAITS
      :: OWNER_IN(in_fiber) && whims > 0 -> whims--
      fi;
      seen_owner = owner;
      new_turn = false
    }
    lock();  // Monitor::Evict
    if
#ifndef EVICT_DOES_NOT_RECHECK
    :: owner != seen_owner || !OWNER_IN(in_fiber) || new_turn ->
      locked = false
#endif
    :: else -> evicted = evicted | BIT(seen_owner); staff()
    fi;
    atomic { seen_owner = 0; new_turn = true }
#ifndef VACANCY_NOT_FILLED
  :: atomic { vacant && ready_threads != 0 -> vacant = false }  // FillVacancies
    lock();
    pop_thread();
    if
    :: other != NONE -> grant()
    :: else -> staff()
    fi
#endif
  od
}

ltl every_fiber_ends { <>[] (finished == 3) }
