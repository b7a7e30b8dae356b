//! The UDP echo server, which ../../common/io.h describes.

use std::io::{Error, Result};
use std::mem::{size_of, zeroed};
use std::os::unix::io::AsRawFd;
use std::ptr::{addr_of_mut, null_mut};

use tokio::io::Interest;
use tokio::net::UdpSocket;

const BATCH: usize = 64;
const BUFFER_SIZE: usize = 2048;

/// Repeats a batch call under Tokio's readiness, as quinn does.
async fn transfer(socket: &UdpSocket, interest: Interest, mut call: impl FnMut() -> i32) -> usize {
    let mut checked = || -> Result<usize> { call().try_into().map_err(|_| Error::last_os_error()) };
    loop {
        socket.ready(interest).await.unwrap();
        match socket.try_io(interest, &mut checked) {
            Ok(count) => return count,
            Err(error) => assert_eq!(error.kind(), std::io::ErrorKind::WouldBlock),
        }
    }
}

pub async fn serve() -> f64 {
    let socket = UdpSocket::bind("10.9.0.1:0").await.unwrap();
    println!("{}", socket.local_addr().unwrap().port());
    let fd = socket.as_raw_fd();
    let mut buffers = vec![[0u8; BUFFER_SIZE]; BATCH];
    // SAFETY: all zeros is a valid value of these C structures.
    let (mut peers, mut pieces, mut messages): (
        [libc::sockaddr_in; BATCH],
        [libc::iovec; BATCH],
        [libc::mmsghdr; BATCH],
    ) = unsafe { zeroed() };
    for (i, message) in messages.iter_mut().enumerate() {
        pieces[i].iov_base = buffers[i].as_mut_ptr().cast();
        pieces[i].iov_len = BUFFER_SIZE;
        message.msg_hdr.msg_name = addr_of_mut!(peers[i]).cast();
        message.msg_hdr.msg_namelen = size_of::<libc::sockaddr_in>() as u32;
        message.msg_hdr.msg_iov = addr_of_mut!(pieces[i]);
        message.msg_hdr.msg_iovlen = 1;
    }
    // SAFETY, for the rest: the messages point to the arrays above, which stay.
    loop {
        let count = transfer(&socket, Interest::READABLE, || unsafe {
            libc::recvmmsg(fd, messages.as_mut_ptr(), BATCH as u32, 0, null_mut())
        })
        .await;
        for message in &messages[..count] {
            unsafe { (*message.msg_hdr.msg_iov).iov_len = message.msg_len as usize };
        }
        let mut sent = 0;
        while sent < count {
            let rest = &mut messages[sent..count];
            sent += transfer(&socket, Interest::WRITABLE, || unsafe {
                libc::sendmmsg(fd, rest.as_mut_ptr(), rest.len() as u32, 0)
            })
            .await;
        }
        for message in &messages[..count] {
            unsafe { (*message.msg_hdr.msg_iov).iov_len = BUFFER_SIZE };
        }
    }
}
