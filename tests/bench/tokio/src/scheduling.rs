use std::sync::atomic::{AtomicU8, Ordering::Relaxed};
use std::time::Instant;

use tokio::task::JoinHandle;

use crate::measure::{burn, leak, nanos_since, sum_below, sum_in_parallel, Countdown};
use crate::sizes::*;

pub async fn spawn() -> f64 {
    let runs: &Vec<AtomicU8> = leak((0..SPAWN_TASKS).map(|_| AtomicU8::new(0)).collect());
    let start = Instant::now();
    for _ in 0..SPAWN_ROUNDS {
        let running = Countdown::leaked(SPAWN_TASKS);
        for count in runs {
            tokio::spawn(async move {
                // Relaxed: the countdown orders the rounds.
                count.store(count.load(Relaxed) + 1, Relaxed);
                running.done();
            });
        }
        running.wait().await;
    }
    let nanos = nanos_since(start);
    assert!(runs.iter().all(|count| count.load(Relaxed) == SPAWN_ROUNDS));
    nanos / SPAWN_TASKS as f64 / f64::from(SPAWN_ROUNDS)
}

pub async fn yielding(procs: usize) -> f64 {
    let start = Instant::now();
    let finished = sum_in_parallel(YIELDERS_PER_PROC * procs, |_| async {
        for _ in 0..YIELDS {
            tokio::task::yield_now().await;
        }
        1
    })
    .await;
    assert_eq!(finished, YIELDERS_PER_PROC * procs);
    nanos_since(start) / (YIELDERS_PER_PROC * YIELDS) as f64
}

/// Recursing through the handle spares each node a boxed future, and leaves
/// have a future of their own, without room for children.
fn spawn_tree(first: usize, leaves: usize) -> JoinHandle<usize> {
    if leaves == 1 {
        return tokio::spawn(async move { first });
    }
    tokio::spawn(async move {
        let share = leaves / SKYNET_FAN_OUT;
        let mut children: [_; SKYNET_FAN_OUT] =
            std::array::from_fn(|i| spawn_tree(first + i * share, share));
        let mut sum = 0;
        for child in &mut children {
            sum += child.await.unwrap();
        }
        sum
    })
}

pub async fn skynet() -> f64 {
    let start = Instant::now();
    let sum = spawn_tree(0, SKYNET_LEAVES).await.unwrap();
    assert_eq!(sum, sum_below(SKYNET_LEAVES));
    nanos_since(start) / 1e6
}

pub async fn cpu() -> f64 {
    let expected = burn(CPU_STEPS);
    let start = Instant::now();
    let task = |_| async move { usize::from(burn(CPU_STEPS) == expected) };
    assert_eq!(sum_in_parallel(CPU_TASKS, task).await, CPU_TASKS);
    nanos_since(start) / 1e6
}
