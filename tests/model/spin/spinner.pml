// Ps that spin, watch and sleep, against threads and fibers that add work.
//
// A plain thread submits fibers 0 and 1. Fiber 0 may spawn fiber 2, and keeps
// its P until the others have ended. There is no monitor, so a wake-up that is
// lost, or that one P uses up while another sleeps, is a hang.

#define PROCS 2
#define HAS_WORK(p) (queue[p] != 0 || node_queue != 0)
#define SLEEP_ENDS(p) false
#include "idle.inc"

// RunFibers
active [PROCS] proctype Machine() {
  byte fiber = NONE, other, victim;
  bool spinning, watching, timed, searched = true;
  do
  :: pick(_pid);
    if
    :: fiber == NONE -> searched = true; search(_pid)
    :: else ->
      if  // Processor::NoteTimedTurn
      :: queue[_pid] != 0 -> announce()
      :: else
      fi;
#ifndef WAKE_UP_NOT_PASSED_ON
      if  // PassOnWakeUp
      :: searched && node_queue != 0 -> summon()
      :: searched && node_queue == 0 && VICTIMS(NONE) != 0 -> announce()
      :: else
      fi;
#endif
      searched = false;
      if
      :: fiber == 0 ->
        if
        :: queue[_pid] = queue[_pid] | BIT(2); announce()  // SubmitFrom
        :: finished = finished | BIT(2)
        fi;
        finished == (BIT(1) | BIT(2))
      :: else
      fi;
      finish()
    fi
  od
}

// SubmitSlowly
active proctype Submitter() {
  byte other;
  inject(0);
  inject(1)
}

ltl every_fiber_ends { <>[] (finished == 7) }
