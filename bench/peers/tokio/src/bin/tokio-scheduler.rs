//! Tokio's side of `primitives scheduler`.

use std::ffi::c_long;
use std::pin::Pin;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::sync::Mutex;
use tokio::task::JoinSet;

unsafe extern "C" {
    /// The process's CPU time, in µs.
    safe fn clock() -> c_long;
}

async fn in_tasks<F: Future<Output = ()> + Send + 'static>(count: u64, body: impl Fn(u64) -> F) {
    (0..count)
        .map(body)
        .collect::<JoinSet<()>>()
        .join_all()
        .await;
}

async fn report_time(name: &str, operations: f64, work: impl Future<Output = ()>) {
    let start = Instant::now();
    work.await;
    print!(
        "{name}={:.1} ",
        start.elapsed().as_secs_f64() * 1e9 / operations
    );
}

async fn spawn_in_rounds() {
    for _ in 0..1000 {
        in_tasks(1000, |_| async {}).await;
    }
}

fn branch(depth: u32) -> Pin<Box<dyn Future<Output = ()> + Send>> {
    Box::pin(async move {
        if depth > 0 {
            in_tasks(10, |_| branch(depth - 1)).await;
        }
    })
}

async fn contend() {
    let total = Arc::new(Mutex::new(0));
    in_tasks(100, |_| {
        let total = total.clone();
        async move {
            for _ in 0..20_000 {
                *total.lock().await += 1;
            }
        }
    })
    .await;
}

// Tokio's own channels have one receiver, so its users take this crate's.
async fn share_a_channel() {
    let ends = async_channel::bounded(128);
    in_tasks(16, |index| {
        let (sender, receiver) = ends.clone();
        async move {
            for round in 0..250_000 {
                if index < 8 {
                    sender.send(round).await.unwrap();
                } else {
                    receiver.recv().await.unwrap();
                }
            }
        }
    })
    .await;
}

async fn sleep_often(index: u64) {
    for round in 0..20 {
        let length = 10_000 + (index * 7919 + round * 104_729) % 90_000;
        tokio::time::sleep(Duration::from_micros(length)).await;
    }
}

async fn measure() {
    report_time("spawn", 1e6, spawn_in_rounds()).await;
    report_time("tree", 111_110.0, branch(5)).await;
    report_time("mutex", 2e6, contend()).await;
    report_time("queue", 2e6, share_a_channel()).await;
    let before = clock();
    in_tasks(20_000, sleep_often).await;
    println!("sleepers={}", (clock() - before) * 1000 / 400_000);
}

fn main() -> std::io::Result<()> {
    let runtime = tokio::runtime::Runtime::new()?;
    Ok(runtime.block_on(runtime.spawn(measure()))?)
}
