use std::time::Instant;

use tokio::sync::{mpsc, Mutex};

use crate::measure::{leak, nanos_since, sum_below, sum_in_parallel};
use crate::sizes::*;

/// Tokio has no rendezvous channel; a capacity of one is the nearest.
pub async fn ping_pong() -> f64 {
    let (ping, mut pinged) = mpsc::channel(1);
    let (pong, mut ponged) = mpsc::channel(1);
    let start = Instant::now();
    tokio::spawn(async move {
        while let Some(ball) = pinged.recv().await {
            pong.send(ball + 1).await.unwrap();
        }
    });
    let mut ball: usize = 0;
    for _ in 0..ROUND_TRIPS {
        ping.send(ball).await.unwrap();
        ball = ponged.recv().await.unwrap();
    }
    assert_eq!(ball, ROUND_TRIPS);
    nanos_since(start) / ROUND_TRIPS as f64
}

/// Tokio's own channels have one receiver, hence async-channel.
pub async fn mpmc() -> f64 {
    const EACH: usize = MPMC_MESSAGES / MPMC_SIDES;
    let (sender, receiver) = async_channel::bounded(MPMC_CAPACITY);
    let start = Instant::now();
    for index in 0..MPMC_SIDES {
        let sender = sender.clone();
        tokio::spawn(async move {
            for i in 0..EACH {
                sender.send(index * EACH + i).await.unwrap();
            }
        });
    }
    drop(sender);
    let total = sum_in_parallel(MPMC_SIDES, |_| {
        let receiver = receiver.clone();
        async move {
            let mut sum = 0;
            while let Ok(value) = receiver.recv().await {
                sum += value;
            }
            sum
        }
    })
    .await;
    assert_eq!(total, sum_below(MPMC_MESSAGES));
    nanos_since(start) / MPMC_MESSAGES as f64
}

pub async fn mutex() -> f64 {
    let count = leak(Mutex::new(0));
    let start = Instant::now();
    let attempts = sum_in_parallel(LOCKERS, |_| async move {
        for _ in 0..LOCKS {
            *count.lock().await += 1;
        }
        LOCKS
    })
    .await;
    let nanos = nanos_since(start);
    assert_eq!(attempts, *count.lock().await);
    nanos / attempts as f64
}
