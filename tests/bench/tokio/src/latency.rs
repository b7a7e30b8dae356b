use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::Mutex;
use std::thread;
use std::time::{Duration, Instant};

use tokio::runtime::Runtime;
use tokio::time;

use crate::measure::{burn, leak, nanos_since, sum_in_parallel, Sampler};
use crate::sizes::*;

/// The time from when a sleep should end until `steps` of `burn` after it are done.
async fn lateness(duration: Duration, steps: usize) -> Duration {
    let due = Instant::now() + duration;
    time::sleep(duration).await;
    assert!(Instant::now() >= due);
    burn(steps);
    due.elapsed()
}

async fn lateness_p99(duration: Duration, steps: usize) -> f64 {
    let mut sampler = Sampler::start();
    while sampler.wants_more() {
        sampler.add(lateness(duration, steps).await);
    }
    sampler.p99_micros()
}

pub async fn sleep() -> f64 {
    lateness_p99(SHORT_SLEEP, 0).await
}

pub fn inject(runtime: &Runtime) -> f64 {
    thread::sleep(SETTLE_TIME);
    let started = leak(Mutex::new(None));
    let mut sampler = Sampler::start();
    while sampler.wants_more() {
        let submitted = Instant::now();
        runtime.spawn(async move { *started.lock().unwrap() = Some(Instant::now()) });
        sampler.add(loop {
            thread::sleep(INJECT_GAP);
            if let Some(start) = started.lock().unwrap().take() {
                break start - submitted;
            }
        });
    }
    sampler.p99_micros()
}

fn cpu_nanos() -> f64 {
    let mut used = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: the pointer comes from a live, exclusive reference.
    let status = unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut used) };
    assert_eq!(status, 0);
    used.tv_sec as f64 * 1e9 + used.tv_nsec as f64
}

pub async fn idle(procs: usize) -> f64 {
    sum_in_parallel(4 * procs, |_| async { usize::from(burn(CPU_STEPS) > 0) }).await;
    let (before, start) = (cpu_nanos(), Instant::now());
    time::sleep(SAMPLING_TIME).await;
    100.0 * (cpu_nanos() - before) / nanos_since(start)
}

pub async fn beside_hogs(procs: usize, steps: usize) -> f64 {
    let spinning = leak(AtomicUsize::new(0));
    let stop = leak(AtomicBool::new(false));
    for _ in 0..procs {
        tokio::spawn(async move {
            spinning.fetch_add(1, SeqCst);
            while !stop.load(SeqCst) {
                std::hint::spin_loop();
            }
        });
    }
    while spinning.load(SeqCst) < procs {
        time::sleep(LONG_SLEEP).await;
    }
    let p99 = lateness_p99(LONG_SLEEP, steps).await;
    stop.store(true, SeqCst);
    p99
}

pub async fn blocked(procs: usize) -> f64 {
    let mut sampler = Sampler::start();
    while sampler.wants_more() {
        for _ in 0..procs {
            tokio::spawn(async { thread::sleep(BLOCK_TIME) });
        }
        sampler.add(lateness(LONG_SLEEP, 0).await);
        time::sleep(BLOCK_GAP).await;
    }
    sampler.p99_micros()
}
