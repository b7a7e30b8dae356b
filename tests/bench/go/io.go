// The I/O workloads, which ../common/io.h describes.

package main

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	blocks    = 65_536
	blockSize = 4096
	fileDepth = 64
)

var (
	endOfHead = []byte("\r\n\r\n")
	response  = []byte("HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\nContent-Length: 13\r\n\r\nHello, world!")
)

func init() {
	workloads["serve"] = serve
	workloads["file"] = func(int) float64 { return microsPerRead(syscall.O_DIRECT) }
	workloads["file-cached"] = func(int) float64 { return microsPerRead(0) }
	for _, name := range []string{"http-1", "http-64", "http-10000", "mixed", "mixed-bg", "tcp-rtt", "udp-250", "udp-xdp-50", "udp-xdp-250"} {
		workloads[name] = func(int) float64 {
			err := syscall.Exec(sibling("load"), []string{"load", os.Args[0], name}, os.Environ())
			require(err == nil, "the load generator starts")
			return 0
		}
	}
}

func sibling(name string) string { return filepath.Join(filepath.Dir(os.Args[0]), name) }

func leadingNumber(text []byte) (number int) {
	for _, digit := range text {
		if digit < '0' || digit > '9' {
			break
		}
		number = number*10 + int(digit-'0')
	}
	return number
}

// converse uses the connection directly, which costs far less than net/http.
// Go has no background class, so both kinds of work run in place.
func converse(connection net.Conn) {
	defer connection.Close()
	buffer := make([]byte, 4096)
	for size := 0; size < len(buffer); {
		count, err := connection.Read(buffer[size:])
		if err != nil {
			return
		}
		input := buffer[:size+count]
		for {
			head, rest, found := bytes.Cut(input, endOfHead)
			if !found {
				break
			}
			burn(leadingNumber(head[6:]))
			if _, err := connection.Write(response); err != nil {
				return
			}
			input = rest
		}
		size = copy(buffer, input)
	}
}

func serve(int) float64 {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require(err == nil, "the server listens")
	fmt.Println(listener.Addr().(*net.TCPAddr).Port)
	for {
		connection, err := listener.Accept()
		require(err == nil, "every connection is accepted")
		go converse(connection)
	}
}

func microsPerRead(flags int) float64 {
	file, err := os.OpenFile(sibling("blocks"), os.O_RDONLY|flags, 0)
	if err == nil && flags == 0 {
		_, err = os.ReadFile(file.Name())
	}
	require(err == nil, "the file opens")
	var reads atomic.Int64
	nanos := elapsedNanos(func() {
		start := time.Now()
		inParallel(fileDepth, func(int) {
			// O_DIRECT needs an aligned buffer.
			block, err := syscall.Mmap(-1, 0, blockSize, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_ANON|syscall.MAP_PRIVATE)
			require(err == nil, "there is memory")
			count := int64(0)
			for ; time.Since(start) < samplingTime; count++ {
				number := rand.IntN(blocks)
				_, err := file.ReadAt(block, int64(number)*blockSize)
				require(err == nil && leadingNumber(block[blockSize-9:]) == number, "each read gives its own block")
			}
			reads.Add(count)
		})
	})
	return nanos / 1e3 / float64(reads.Load())
}
