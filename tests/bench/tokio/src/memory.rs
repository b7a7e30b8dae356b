use tokio::sync::Semaphore;

use crate::measure::{leak, Countdown};
use crate::sizes::MEMORY_TASKS;

/// Resident memory plus page tables.
fn footprint_bytes() -> f64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let words: Vec<&str> = status.split_whitespace().collect();
    words
        .windows(2)
        .filter(|pair| matches!(pair[0], "VmRSS:" | "VmPTE:"))
        .map(|pair| pair[1].parse::<f64>().unwrap() * 1024.0)
        .sum()
}

/// Reads the memory added since `before`, checking that no task has ended.
fn bytes_per_task(before: f64, running: &Countdown) -> f64 {
    let growth = footprint_bytes() - before;
    assert_eq!(running.pending(), MEMORY_TASKS);
    growth / MEMORY_TASKS as f64
}

pub async fn parked() -> f64 {
    let arriving = Countdown::leaked(MEMORY_TASKS);
    let running = Countdown::leaked(MEMORY_TASKS);
    let gate = leak(Semaphore::new(0));
    let before = footprint_bytes();
    for _ in 0..MEMORY_TASKS {
        tokio::spawn(async move {
            arriving.done();
            assert!(gate.acquire().await.is_err());
            running.done();
        });
    }
    arriving.wait().await;
    let bytes = bytes_per_task(before, running);
    gate.close();
    running.wait().await;
    bytes
}

pub async fn unstarted() -> f64 {
    let running = Countdown::leaked(MEMORY_TASKS);
    let before = footprint_bytes();
    for _ in 0..MEMORY_TASKS {
        tokio::spawn(async move { running.done() });
    }
    let bytes = bytes_per_task(before, running);
    running.wait().await;
    bytes
}
