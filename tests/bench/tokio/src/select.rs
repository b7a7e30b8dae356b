use std::future::Future;
use std::time::{Duration, Instant};

use tokio::sync::mpsc::{self, Receiver, Sender};
use tokio::time::timeout;

use crate::measure::{nanos_since, sum_below, Countdown};
use crate::sizes::*;

fn make_ways(count: usize, capacity: usize) -> (Vec<Sender<usize>>, Vec<Receiver<usize>>) {
    (0..count).map(|_| mpsc::channel(capacity)).unzip()
}

async fn recv_any(ways: &mut [Receiver<usize>]) -> usize {
    match ways {
        [a, b] => tokio::select! {
            value = a.recv() => value,
            value = b.recv() => value,
        },
        [a, b, c, d, e, f, g, h] => tokio::select! {
            value = a.recv() => value,
            value = b.recv() => value,
            value = c.recv() => value,
            value = d.recv() => value,
            value = e.recv() => value,
            value = f.recv() => value,
            value = g.recv() => value,
            value = h.recv() => value,
        },
        _ => None,
    }
    .unwrap()
}

pub async fn fan_in(count: usize) -> f64 {
    let each = SELECT_MESSAGES / count;
    let (senders, mut receivers) = make_ways(count, MPMC_CAPACITY);
    let start = Instant::now();
    // The clones keep the channels open, as they are in the other contestants.
    for (index, sender) in senders.iter().cloned().enumerate() {
        tokio::spawn(async move {
            for i in 0..each {
                sender.send(index * each + i).await.unwrap();
            }
        });
    }
    let mut sum = 0;
    for _ in 0..SELECT_MESSAGES {
        sum += recv_any(&mut receivers).await;
    }
    assert_eq!(sum, sum_below(SELECT_MESSAGES));
    nanos_since(start) / SELECT_MESSAGES as f64
}

/// Round trips to a task that receives on `count` channels.
async fn rally(count: usize, limit: Option<Duration>) -> f64 {
    let (senders, mut receivers) = make_ways(count, 1);
    let (pong, mut ponged) = mpsc::channel(1);
    let start = Instant::now();
    tokio::spawn(async move {
        for _ in 0..ROUND_TRIPS {
            let ball = match &mut receivers[..] {
                [only] => only.recv().await.unwrap(),
                ways => recv_any(ways).await,
            };
            pong.send(ball + 1).await.unwrap();
        }
    });
    let mut ball = 0;
    for _ in 0..ROUND_TRIPS {
        senders[ball & (count - 1)].send(ball).await.unwrap();
        ball = match limit {
            Some(limit) => timeout(limit, ponged.recv()).await.unwrap(),
            None => ponged.recv().await,
        }
        .unwrap();
    }
    assert_eq!(ball, ROUND_TRIPS);
    nanos_since(start) / ROUND_TRIPS as f64
}

pub async fn select_wait(count: usize) -> f64 {
    rally(count, None).await
}

/// A timeout joins the timer wheel only once it has to wait, so each of those
/// that are pending takes a task.
async fn beside_pending_deadlines(measure: impl Future<Output = f64>) -> f64 {
    let arriving = Countdown::leaked(PENDING_DEADLINES);
    for i in 0..PENDING_DEADLINES {
        tokio::spawn(async move {
            arriving.done();
            tokio::time::sleep(PENDING_TIME + Duration::from_millis(i as u64)).await;
        });
    }
    arriving.wait().await;
    measure.await
}

pub async fn deadline() -> f64 {
    beside_pending_deadlines(async {
        let start = Instant::now();
        for _ in 0..ROUND_TRIPS {
            timeout(DEADLINE_TIME, async {}).await.unwrap();
        }
        nanos_since(start) / ROUND_TRIPS as f64
    })
    .await
}

pub async fn deadline_wait() -> f64 {
    beside_pending_deadlines(rally(1, Some(DEADLINE_TIME))).await
}
