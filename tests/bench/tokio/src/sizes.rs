//! The same numbers as in ../../common/sizes.h.

use std::time::Duration;

pub const SPAWN_TASKS: usize = 100_000;
pub const SPAWN_ROUNDS: u8 = 10;
pub const YIELDERS_PER_PROC: usize = 2;
pub const YIELDS: usize = 1_000_000;
pub const SKYNET_FAN_OUT: usize = 10;
pub const SKYNET_LEAVES: usize = 1_000_000;
pub const CPU_TASKS: usize = 64;
pub const CPU_STEPS: usize = 2_000_000;

pub const ROUND_TRIPS: usize = 1_000_000;
pub const MPMC_SIDES: usize = 4;
pub const MPMC_CAPACITY: usize = 128;
pub const MPMC_MESSAGES: usize = 4_000_000;
pub const LOCKERS: usize = 64;
pub const LOCKS: usize = 50_000;

pub const SELECT_MESSAGES: usize = 2_000_000;
pub const PENDING_DEADLINES: usize = 1_000_000;
pub const PENDING_TIME: Duration = Duration::from_secs(3600);
pub const DEADLINE_TIME: Duration = Duration::from_secs(60);

pub const SAMPLING_TIME: Duration = Duration::from_secs(1);
pub const SHORT_SLEEP: Duration = Duration::from_micros(100);
pub const LONG_SLEEP: Duration = Duration::from_millis(1);
pub const INJECT_GAP: Duration = Duration::from_millis(2);
pub const COMPUTE_TIME: Duration = Duration::from_micros(500);
pub const BLOCK_TIME: Duration = Duration::from_millis(100);
pub const BLOCK_GAP: Duration = Duration::from_millis(10);
pub const SETTLE_TIME: Duration = Duration::from_millis(100);

pub const MEMORY_TASKS: usize = 1_000_000;
