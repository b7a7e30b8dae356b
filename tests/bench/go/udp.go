// The UDP echo server, which ../common/io.h describes.

package main

import (
	"fmt"
	"net"
	"runtime"
	"syscall"
	"unsafe"
)

const (
	udpBatch      = 64
	udpBufferSize = 2048
)

// The syscall package lacks this number on amd64.
var sysSendmmsg = map[string]uintptr{"amd64": 307, "arm64": 269}[runtime.GOARCH]

type mmsghdr struct {
	header syscall.Msghdr
	length uint32
}

func init() {
	workloads["serve-udp"] = serveUDP
	workloads["serve-udp-xdp"] = serveUDP
}

// serveUDP makes the batch calls under the poller, as golang.org/x/net/ipv4 does.
func serveUDP(int) float64 {
	connection, err := net.ListenUDP("udp4", &net.UDPAddr{IP: net.IPv4(10, 9, 0, 1)})
	require(err == nil, "the server listens")
	raw, err := connection.SyscallConn()
	require(err == nil, "the socket is open")
	fmt.Println(connection.LocalAddr().(*net.UDPAddr).Port)

	buffers := make([][udpBufferSize]byte, udpBatch)
	peers := make([]syscall.RawSockaddrInet4, udpBatch)
	pieces := make([]syscall.Iovec, udpBatch)
	messages := make([]mmsghdr, udpBatch)
	for i := range messages {
		pieces[i] = syscall.Iovec{Base: &buffers[i][0], Len: udpBufferSize}
		messages[i].header = syscall.Msghdr{
			Name: (*byte)(unsafe.Pointer(&peers[i])), Namelen: syscall.SizeofSockaddrInet4,
			Iov: &pieces[i], Iovlen: 1,
		}
	}
	// The calls never block, so the scheduler need not hear of them.
	var call uintptr
	var batch []mmsghdr
	var count int
	transfer := func(fd uintptr) bool {
		result, _, errno := syscall.RawSyscall6(call, fd, uintptr(unsafe.Pointer(&batch[0])), uintptr(len(batch)), 0, 0, 0)
		require(errno == 0 || errno == syscall.EAGAIN, "datagrams move")
		count = int(result)
		return errno == 0
	}
	for {
		call, batch = syscall.SYS_RECVMMSG, messages
		require(raw.Read(transfer) == nil, "the socket stays open")
		received := count
		for i := range received {
			pieces[i].Len = uint64(messages[i].length)
		}
		for call, batch = sysSendmmsg, messages[:received]; len(batch) > 0; batch = batch[count:] {
			require(raw.Write(transfer) == nil, "the socket stays open")
		}
		for i := range received {
			pieces[i].Len = udpBufferSize
		}
	}
}
