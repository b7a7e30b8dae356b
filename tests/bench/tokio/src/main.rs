//! The Tokio contestant: `PROGRAM WORKLOAD PROCS` prints one number.

mod io;
mod latency;
mod measure;
mod memory;
mod scheduling;
mod select;
mod sizes;
mod sync;
mod udp;

use std::future::Future;
use std::num::NonZeroUsize;
use std::process::ExitCode;

use tokio::runtime::{Builder, Runtime};

/// Runs `root` on a worker. Under `block_on` alone it would run on the main
/// thread, and each of its spawns and wake-ups would cross threads.
fn on_worker(runtime: &Runtime, root: impl Future<Output = f64> + Send + 'static) -> f64 {
    runtime.block_on(runtime.spawn(root)).unwrap()
}

fn run(workload: &str, procs: usize) -> Option<f64> {
    let runtime = &Builder::new_multi_thread()
        .worker_threads(procs)
        .enable_time()
        .build()
        .unwrap();
    Some(match workload {
        "spawn" => on_worker(runtime, scheduling::spawn()),
        "yield" => on_worker(runtime, scheduling::yielding(procs)),
        "skynet" => on_worker(runtime, scheduling::skynet()),
        "cpu" => on_worker(runtime, scheduling::cpu()),
        "pingpong" => on_worker(runtime, sync::ping_pong()),
        "mpmc" => on_worker(runtime, sync::mpmc()),
        "mutex" => on_worker(runtime, sync::mutex()),
        "select2" => on_worker(runtime, select::fan_in(2)),
        "select8" => on_worker(runtime, select::fan_in(8)),
        "select2-wait" => on_worker(runtime, select::select_wait(2)),
        "select8-wait" => on_worker(runtime, select::select_wait(8)),
        "deadline" => on_worker(runtime, select::deadline()),
        "deadline-wait" => on_worker(runtime, select::deadline_wait()),
        "sleep" => on_worker(runtime, latency::sleep()),
        "inject" => latency::inject(runtime),
        "idle" => on_worker(runtime, latency::idle(procs)),
        "hog" => on_worker(runtime, latency::beside_hogs(procs, 0)),
        "hog-compute" => {
            let steps = measure::steps_for(sizes::COMPUTE_TIME);
            on_worker(runtime, latency::beside_hogs(procs, steps))
        }
        "blocked" => on_worker(runtime, latency::blocked(procs)),
        "parked" => on_worker(runtime, memory::parked()),
        "unstarted" => on_worker(runtime, memory::unstarted()),
        _ => return io::run(workload, runtime),
    })
}

fn main() -> ExitCode {
    let args: Vec<String> = std::env::args().collect();
    if let [_, workload, procs] = &args[..] {
        let procs = procs.parse::<NonZeroUsize>().ok();
        if let Some(figure) = procs.and_then(|procs| run(workload, procs.get())) {
            println!("{figure:.4}");
            return ExitCode::SUCCESS;
        }
    }
    eprintln!("usage: {} WORKLOAD PROCS", args[0]);
    ExitCode::from(2)
}
