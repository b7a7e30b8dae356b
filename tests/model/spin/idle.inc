// IdleProcs, Poller and Search, for the models that include this.
//
// Each statement is one step, and an atomic block is one instruction or one
// section under a lock. Queues are sets of fibers, so any order is covered.
// The includer defines PROCS (at most 3), HAS_WORK(p) and SLEEP_ENDS(p), and
// gives each process the locals that the inlines name.

#define BIT(n) (1 << (n))
#define HAS(set, n) (((set) & BIT(n)) != 0)
#define COUNT(set) (HAS(set, 0) + HAS(set, 1) + HAS(set, 2))
#define NONE 7

byte proc_count = PROCS;
byte node_queue;
byte queue[3];
byte timers[3];
byte running;
byte finished;

byte spinners;
byte enlisted;
byte watchers;
byte notified;  // Poller::state_

// Work gets old enough to steal, so a thief leaves it alone only so often.
byte young_looks = 1;
// Two thieves could take a fiber from each other for ever, by each winning a race
// of a microsecond every time. Here a thief waits until its victim has picked.
byte with_loot;

// An assertion that fails prints its name.
bool only_one_thread_searches = true;
bool runs_once = true;

#define VICTIMS(p)                                                  \
  (((queue[0] != 0) | (queue[1] != 0) << 1 | (queue[2] != 0) << 2) & \
   (BIT(proc_count) - 1) & ~BIT(p))
#define OTHERS_HAVE_WORK(p) (node_queue != 0 || VICTIMS(p) != 0)
#define IS_SURPLUS(p) ((p) >= proc_count)
#define IS_OVER(p) (HAS_WORK(p) || IS_SURPLUS(p))

// Sets `member` to any one of `set`, or to NONE.
inline choose(member, set) {
  if
  :: HAS(set, 0) -> member = 0
  :: HAS(set, 1) -> member = 1
  :: HAS(set, 2) -> member = 2
  :: else -> member = NONE
  fi
}

// IdleProcs::Remove
inline remove(p) {
  enlisted = enlisted & ~BIT(p);
  watchers = watchers & ~BIT(p);
  spinners++
}

// IdleProcs::WakeNear or Wake, and Poller::Notify.
inline wake_one_of(set) {
  if
  :: atomic { (set) != 0 -> choose(other, set); remove(other) }
    atomic { notified = notified | BIT(other); other = 0 }
  :: else
  fi
}

inline wake(p) { wake_one_of(enlisted & BIT(p)) }  // IdleProcs::Wake

// IdleProcs::Summon
inline summon() { wake_one_of(enlisted * (spinners == 0)) }

// IdleProcs::Announce
inline announce() {
  wake_one_of(enlisted * (spinners == 0 && watchers == 0))
}

// Scheduler::Inject
inline inject(f) {
  node_queue = node_queue | BIT(f);
  summon()
}

// Search::Run
inline search(p) {
  atomic {  // IdleProcs::TryStartSpinning, whose glance may be out of date.
    if
    :: spinning = true; spinners++
    :: 2 * spinners >= proc_count - COUNT(enlisted)
    fi
  }
  do
  :: IS_OVER(p) -> break  // Search::Spin
  :: else ->
    if
    :: atomic {  // Thief::Look, IsRipe
        spinning && VICTIMS(p) != 0 && young_looks > 0 ->
        young_looks--;
        watching = true
      }
    :: atomic {  // Thief::StealFrom
        spinning && (VICTIMS(p) & ~with_loot) != 0 ->
        choose(victim, VICTIMS(p) & ~with_loot);
        choose(other, queue[victim]);
        queue[victim] = queue[victim] & ~BIT(other);
        victim = 0
      }
      atomic {  // Thief::Keep
        queue[p] = queue[p] | BIT(other);
        with_loot = with_loot | BIT(p);
        other = 0
      }
      break
    :: !spinning || VICTIMS(p) == 0
    fi;
    atomic {  // Search::Sleep, IdleProcs::Enlist
      only_one_thread_searches = !HAS(enlisted, p);
      assert(only_one_thread_searches);
      enlisted = enlisted | BIT(p);
      watchers = watchers | watching << (p);
      spinners = spinners - spinning;
      spinning = true
    }
    if
#ifndef NO_SECOND_LOOK
    :: IS_OVER(p)
#endif
    :: else ->
      if
#ifndef NO_SECOND_LOOK
      :: !watching && spinners == 0 && OTHERS_HAVE_WORK(p)
#endif
      :: atomic { else -> timed = timers[p] != 0 }
        atomic {  // Poller::Sleep
          HAS(notified, p) || watching || SLEEP_ENDS(p) ->
          notified = notified & ~BIT(p);
          timed = false
        }
      fi
    fi;
    atomic {  // IdleProcs::Delist
      if
      :: HAS(enlisted, p) -> remove(p)
      :: else
      fi;
      watching = false
    }
  od;
  atomic {  // IdleProcs::StopSearching
    spinners = spinners - spinning;
    spinning = false
  }
}

// Processor::Pick. Sets `fiber`, perhaps to NONE.
inline pick(p) {
  atomic {
    if
    :: queue[p] == 0 && node_queue != 0 ->  // RefillFromNode takes some or all.
      if
      :: queue[p] = node_queue
      :: choose(fiber, node_queue); queue[p] = BIT(fiber)
      fi;
      node_queue = node_queue & ~queue[p]
    :: else
    fi;
    with_loot = with_loot & ~BIT(p);
    choose(fiber, queue[p]);
    queue[p] = queue[p] & ~BIT(fiber);
    runs_once = !HAS(running | finished, fiber);
    assert(runs_once);
    running = (running | BIT(fiber)) & ~BIT(NONE)
  }
}

inline finish() {
  atomic {
    running = running & ~BIT(fiber);
    finished = finished | BIT(fiber);
    fiber = NONE
  }
}
