//! Timing, sampling and the small tools that the workloads share.

use std::future::Future;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};

use tokio::sync::Notify;

use crate::sizes::SAMPLING_TIME;

pub fn nanos_since(start: Instant) -> f64 {
    start.elapsed().as_secs_f64() * 1e9
}

pub fn sum_below(n: usize) -> usize {
    n * (n - 1) / 2
}

/// Shares a value between tasks without the cost of a reference count.
pub fn leak<T>(value: T) -> &'static T {
    Box::leak(Box::new(value))
}

/// A wait group for one waiter: cheaper than keeping every `JoinHandle`.
pub struct Countdown {
    pending: AtomicUsize,
    finished: Notify,
}

impl Countdown {
    pub fn leaked(count: usize) -> &'static Self {
        leak(Self {
            pending: AtomicUsize::new(count),
            finished: Notify::new(),
        })
    }

    pub fn done(&self) {
        if self.pending.fetch_sub(1, SeqCst) == 1 {
            self.finished.notify_one();
        }
    }

    pub fn pending(&self) -> usize {
        self.pending.load(SeqCst)
    }

    pub async fn wait(&self) {
        self.finished.notified().await;
    }
}

/// Spawns `task(0)` to `task(count - 1)` and adds up their results.
pub async fn sum_in_parallel<F>(count: usize, mut task: impl FnMut(usize) -> F) -> usize
where
    F: Future<Output = usize> + Send + 'static,
{
    let handles: Vec<_> = (0..count).map(|i| tokio::spawn(task(i))).collect();
    let mut sum = 0;
    for handle in handles {
        sum += handle.await.unwrap();
    }
    sum
}

/// Hides a value from the optimiser. Debian's Rust predates `black_box`.
fn opaque(value: u64) -> u64 {
    // SAFETY: the pointer comes from a live reference.
    unsafe { std::ptr::read_volatile(&value) }
}

/// A chain of dependent register operations.
#[inline(never)]
pub fn burn(steps: usize) -> u64 {
    let mut x = opaque(1);
    for _ in 0..steps {
        x ^= x << 13;
        x ^= x >> 7;
        x ^= x << 17;
    }
    opaque(x)
}

/// The steps of `burn` that take `time` on an undisturbed CPU.
pub fn steps_for(time: Duration) -> usize {
    const TRIAL_STEPS: usize = 100_000;
    let trial = |_| {
        let start = Instant::now();
        burn(TRIAL_STEPS);
        start.elapsed()
    };
    let best = (0..20).map(trial).min().unwrap();
    (time.as_secs_f64() / best.as_secs_f64() * TRIAL_STEPS as f64) as usize
}

/// Collects samples for `SAMPLING_TIME`.
pub struct Sampler {
    start: Instant,
    samples: Vec<Duration>,
}

impl Sampler {
    pub fn start() -> Self {
        Self {
            start: Instant::now(),
            samples: Vec::new(),
        }
    }

    pub fn wants_more(&self) -> bool {
        self.start.elapsed() < SAMPLING_TIME
    }

    pub fn add(&mut self, sample: Duration) {
        self.samples.push(sample);
    }

    pub fn p99_micros(mut self) -> f64 {
        self.samples.sort();
        self.samples[(self.samples.len() * 99 + 99) / 100 - 1].as_secs_f64() * 1e6
    }
}
