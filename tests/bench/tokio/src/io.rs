//! The I/O workloads, which ../../common/io.h describes.

use std::fs::OpenOptions;
use std::future::Future;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::{Builder, Runtime};
use tokio::task::spawn_blocking;

use crate::measure::{burn, leak, nanos_since, sum_in_parallel};
use crate::on_worker;
use crate::sizes::SAMPLING_TIME;
use crate::udp;

const RESPONSE: &[u8] =
    b"HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\nContent-Length: 13\r\n\r\nHello, world!";
const BLOCKS: usize = 65_536;
const BLOCK_SIZE: usize = 4096;
const FILE_DEPTH: usize = 64;

pub fn run(workload: &str, runtime: &Runtime) -> Option<f64> {
    Some(match workload {
        "http-1" | "http-64" | "http-10000" | "mixed" | "mixed-bg" | "tcp-rtt" | "udp-250"
        | "udp-xdp-50" | "udp-xdp-250" => {
            let mut load = Command::new(sibling("load"));
            panic!("{}", load.arg(program()).arg(workload).exec())
        }
        "serve" => on_this_thread(serve()),
        "serve-udp" | "serve-udp-xdp" => on_this_thread(udp::serve()),
        "file" => on_worker(runtime, micros_per_read(libc::O_DIRECT)),
        "file-cached" => on_worker(runtime, micros_per_read(0)),
        _ => return None,
    })
}

/// On one CPU, the single-threaded runtime is Tokio's fastest.
fn on_this_thread(server: impl Future<Output = f64>) -> f64 {
    let mut builder = Builder::new_current_thread();
    builder.enable_io().build().unwrap().block_on(server)
}

fn program() -> String {
    std::env::args().next().unwrap()
}

fn sibling(name: &str) -> PathBuf {
    Path::new(&program()).with_file_name(name)
}

fn leading_number(text: &[u8]) -> usize {
    let digits = text.iter().take_while(|byte| byte.is_ascii_digit());
    digits.fold(0, |number, digit| number * 10 + usize::from(digit - b'0'))
}

async fn converse(mut stream: TcpStream) -> std::io::Result<()> {
    stream.set_nodelay(true)?;
    let mut input = Vec::with_capacity(4096);
    while stream.read_buf(&mut input).await? > 0 {
        while let Some(end) = input.windows(4).position(|four| four == b"\r\n\r\n") {
            let steps = leading_number(&input[6..]);
            if input[5] == b'b' {
                // Tokio's own advice for work that is known to be long.
                spawn_blocking(move || burn(steps)).await?;
            } else {
                burn(steps);
            }
            stream.write_all(RESPONSE).await?;
            input.drain(..end + 4);
        }
    }
    Ok(())
}

async fn serve() -> f64 {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    println!("{}", listener.local_addr().unwrap().port());
    loop {
        tokio::spawn(converse(listener.accept().await.unwrap().0));
    }
}

/// O_DIRECT needs an aligned buffer.
#[repr(align(4096))]
struct Block([u8; BLOCK_SIZE]);

/// `tokio::fs` has no positioned read. It too calls `spawn_blocking` each time.
async fn micros_per_read(flags: i32) -> f64 {
    let path = sibling("blocks");
    let mut options = OpenOptions::new();
    let file = leak(options.read(true).custom_flags(flags).open(&path).unwrap());
    if flags == 0 {
        std::fs::read(path).unwrap();
    }
    let start = Instant::now();
    let reads = sum_in_parallel(FILE_DEPTH, |index| async move {
        let mut block = Box::new(Block([0; BLOCK_SIZE]));
        let (mut random, mut count) = (index + 1, 0);
        while start.elapsed() < SAMPLING_TIME {
            random = random * 48_271 % 0x7fff_ffff;
            let number = random % BLOCKS;
            let read = move || {
                let offset = (number * BLOCK_SIZE) as u64;
                file.read_exact_at(&mut block.0, offset).unwrap();
                block
            };
            block = spawn_blocking(read).await.unwrap();
            assert_eq!(leading_number(&block.0[BLOCK_SIZE - 9..]), number);
            count += 1;
        }
        count
    })
    .await;
    nanos_since(start) / 1e3 / reads as f64
}
