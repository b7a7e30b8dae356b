// A Select that receives from two rendezvous channels, against a Send on the
// first, a Close of the second and the fiber's cancellation. Any of the three may
// stay away, as long as one comes.

#define NONE 2

bool channel_locked[2];
bool queued[2];  // The Select's ChannelWaiter is in `receivers`.
bool sender_queued;
bool closed;

// Selection, which is on the Select's stack.
bool selection_locked;
byte winner = NONE;
bool served;
bool roused_by_winner;

// Fiber::wait
mtype = { kIdle, kWaiting, kWoken, kInterrupted };
mtype wait = kIdle;
byte resumes;
bool cancelled;

bool sent;
mtype = { kPending, kValue, kClosed, kCancelled };
mtype result = kPending;

// An assertion that fails prints its name.
bool stack_is_alive = true;
bool resumed_once = true;
bool sent_means_received = true;
bool result_has_a_cause = true;

inline lock(flag) { atomic { !flag -> flag = true } }
inline touch_stack() { assert(stack_is_alive) }

// Claim, Resume
inline claim(outcome) {
  atomic {
    if
    :: wait == kWaiting -> wait = outcome; won = true
    :: else -> won = false
    fi
  }
  atomic {
    resumes = resumes + won;
    resumed_once = resumes <= 1;
    assert(resumed_once)
  }
}

// ChannelCore::Take, Selection::Claim. Sets `taken`.
inline take(channel) {
  if
  :: queued[channel] ->
    queued[channel] = false;
#ifndef CLAIM_WITHOUT_LOCK
    lock(selection_locked);
#endif
    atomic {
      touch_stack();
      taken = winner == NONE;
      winner = (taken -> channel : winner);
      roused_by_winner = true
    }
#ifndef CLAIM_WITHOUT_LOCK
    atomic { touch_stack(); selection_locked = false }
#endif
  :: else
  fi
}

// Channel::Send, ChannelState::Put
proctype Sender() {
  bool taken, won;
  lock(channel_locked[0]);
  take(0);
  if
  :: taken ->  // ChannelCore::Serve
    atomic { touch_stack(); served = true; sent = true }
    channel_locked[0] = false;
    claim(kWoken)
  :: else -> sender_queued = true; channel_locked[0] = false
  fi
}

// ChannelCore::Close
proctype Closer() {
  bool taken, won;
  lock(channel_locked[1]);
  closed = true;
  take(1);
  channel_locked[1] = false;
  if
  :: taken -> claim(kWoken)
  :: else
  fi
}

// Cancel, Interrupt
proctype Canceller() {
  bool won;
  cancelled = true;
  claim(kInterrupted)
}

// ChannelState::Get, with the lock. It cannot fail here, as nobody competes.
inline commit(channel) {
  if
  :: channel == 0 -> sender_queued = false; sent = true; result = kValue
  :: else -> result = kClosed
  fi;
  channel_locked[channel] = false
}

// WaitQueue::Withdraw
inline withdraw(channel) {
  if
#ifdef LEAVE_DOES_NOT_LOCK
  :: !queued[channel]
#else
  :: gone == channel
#endif
  :: else ->
    lock(channel_locked[channel]);
    queued[channel] = false;
    channel_locked[channel] = false
  fi
}

proctype Selector() {
  bool won;
  byte gone = NONE;
  if  // Choose: DrawReady with no lock, and Arm::Commit.
  :: sender_queued -> lock(channel_locked[0]); commit(0); goto done
  :: closed -> lock(channel_locked[1]); commit(1); goto done
  :: else
  fi;

  lock(channel_locked[0]);  // LockAndCommitReady
  lock(channel_locked[1]);
  if
  :: sender_queued -> channel_locked[1] = false; commit(0); goto done
  :: closed -> channel_locked[0] = false; commit(1); goto done
  :: else
  fi;
  atomic { queued[0] = true; queued[1] = true }  // Wait::JoinQueue

  lock(selection_locked);  // Wait::Await
  channel_locked[0] = false;
  channel_locked[1] = false;
  wait = kWaiting;  // BeginPark
  selection_locked = false;
#ifndef PARK_IGNORES_CANCELLED
  if
  :: cancelled -> claim(kInterrupted)
  :: else
  fi;
#endif
  resumes > 0;  // EndPark
  gone = (wait == kWoken && roused_by_winner -> winner : NONE);

  withdraw(0);  // Wait::Leave
  withdraw(1);
  if
#ifdef CANCEL_OVERRULES_WINNER
  :: wait == kInterrupted -> result = kCancelled
#else
  :: winner == NONE -> result = kCancelled
#endif
  :: else -> result = (served -> kValue : kClosed)
  fi;

done:
  atomic {
    stack_is_alive = false;
    sent_means_received = sent == (result == kValue);
    assert(sent_means_received);
    result_has_a_cause = (result != kClosed || closed) &&
                         (result != kCancelled || cancelled);
    assert(result_has_a_cause)
  }
}

init {
  byte cast;
  atomic {
    select(cast : 1 .. 7);
    run Selector();
    if
    :: cast & 1 -> run Sender()
    :: else
    fi;
    if
    :: cast & 2 -> run Closer()
    :: else
    fi;
    if
    :: cast & 4 -> run Canceller()
    :: else
    fi
  }
}

ltl select_returns { <>[] (result != kPending) }
