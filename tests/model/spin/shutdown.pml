// Runtime::Shutdown on two Ps, against fibers that start, wait and wake.
//
// Fiber 0 waits for something that fiber 1 may or may not release. Fiber 1 also
// spawns fiber 2, and a plain thread tries to submit fiber 3. Idle Ps are left
// to spinner.pml: here a P sees any runnable fiber.

#define PROCS 2
#define BIT(n) (1 << (n))
#define HAS(set, n) (((set) & BIT(n)) != 0)

bool open = true;  // open_scheduler
byte outsiders;
bool closing;
bool locked[PROCS];
byte revoked;
byte ended;  // Threads.

byte runnable = BIT(0) | BIT(1);
byte created = 2;
byte finished;

// Fiber 0's wait.
bool primitive_locked;
bool released;
bool listed;
bool parked_once;
bool ticket_live;
bool contested;
byte resumes;

// An assertion that fails prints its name.
bool resumed_once = true;
bool none_is_left_behind = true;
bool scheduler_is_alive = true;

inline lock(flag) { atomic { !flag -> flag = true } }

inline resume() {
  atomic {
    resumes++;
    resumed_once = resumes == 1;
    assert(resumed_once);
    runnable = runnable | BIT(0)
  }
}

// Claim, Resume
inline claim() {
  if
  :: atomic { ticket_live -> ticket_live = false } resume()
  :: else
  fi
}

// BeginPark
inline park() {
  lock(locked[_pid]);
  parked_once = true;
#ifndef PARK_CLAIMS_UNCONTESTED
  contested = closing;
#endif
  ticket_live = true;
  primitive_locked = false;
  if
#ifdef PARK_CLAIMS_UNCONTESTED
  :: closing -> claim()
#else
  :: contested -> claim()
#endif
  :: else
  fi;
  locked[_pid] = false
}

// Wake
inline wake() {
  lock(locked[_pid]);
  if
  :: !closing && !contested -> ticket_live = false; resume()
  :: else -> claim()
  fi;
  locked[_pid] = false
}

// RunFibers
active [PROCS] proctype Machine() {
  byte fiber;
  bool taken;
  do
  :: HAS(revoked, _pid) -> break
  :: atomic {  // Enter, Processor::Pick
      !locked[_pid] && !HAS(revoked, _pid) && runnable != 0 ->
      if
      :: HAS(runnable, 0) -> fiber = 0
      :: HAS(runnable, 1) -> fiber = 1
      :: HAS(runnable, 2) -> fiber = 2
      :: HAS(runnable, 3) -> fiber = 3
      fi;
      runnable = runnable & ~BIT(fiber)
    }
    if
    :: fiber == 0 ->
      lock(primitive_locked);
      listed = !parked_once && !released;  // Else WaitQueue::Withdraw.
      if
      :: listed -> park()
      :: else -> primitive_locked = false; finished++
      fi
    :: fiber == 1 ->
      if
      :: atomic {
          !primitive_locked -> released = true; taken = listed; listed = false
        }
        if
        :: taken -> taken = false; wake()
        :: else
        fi
      :: true
      fi;
      created++;  // Processor::AddJob
      runnable = runnable | BIT(2);
      finished++
    :: else -> finished++
    fi;
    fiber = 0
  od;
  ended++
}

// SubmitSlowly
active proctype Submitter() {
  outsiders++;  // Outsider
  if
  :: open ->
    atomic { assert(scheduler_is_alive); created++ }
    runnable = runnable | BIT(3)
  :: else
  fi;
  outsiders--
}

active proctype Stopper() {
  byte first_count;
  open = false;  // Instance::Close
#ifndef OUTSIDERS_NOT_AWAITED
  outsiders == 0;
#endif
  do  // Instance::Drain, SumFibers
#ifdef COUNTS_IN_WRONG_ORDER
  :: first_count = created;
    if
    :: first_count <= finished -> break
#else
  :: first_count = finished;
    if
    :: created <= first_count -> break
#endif
    :: else
    fi;
    first_count = 0;
    if  // Scheduler::CancelAll
    :: !closing ->
      closing = true;
      !locked[0];
      !locked[1];
      claim()
    :: else ->
#ifndef CANCEL_ALL_NOT_REPEATED
      claim()  // Interrupt
#else
      skip
#endif
    fi;
    ticket_live || created == finished  // Until then, each round does nothing.
  od;
  atomic { !locked[0] -> revoked = BIT(0) }  // Scheduler::Halt
  atomic { !locked[1] -> revoked = BIT(0) | BIT(1) }
  ended == PROCS;  // Scheduler::Join
  none_is_left_behind = created == finished;
  assert(none_is_left_behind);
  outsiders == 0;  // ~Instance
  scheduler_is_alive = false
}

ltl shutdown_returns { <>[] !scheduler_is_alive }
