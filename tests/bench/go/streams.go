package main

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"io"
	"net"
	"os"
	"runtime"
)

func init() {
	workloads["tcp-connect"] = func(int) float64 {
		return connecting(connections, func(client, server net.Conn) (net.Conn, net.Conn) { return client, server })
	}
	workloads["tls-connect"] = func(int) float64 { return connecting(connections/20, newTLS()) }
	workloads["file-lines"] = fileLines
	workloads["file-small"] = fileSmall
	workloads["resolve"] = resolve
	for name, converse := range map[string]func(client, server net.Conn) float64{"stream": transfer, "echo": echo} {
		workloads["tcp-"+name] = func(int) float64 { return converse(connectTo(listenOnLoopback())) }
		workloads["tls-"+name] = func(int) float64 { return converse(newTLS()(connectTo(listenOnLoopback()))) }
	}
	addSizes("file-append", fileAppend, 100, 1_000_000)
}

func must[T any](value T, err error) T {
	if err != nil {
		require(false, "no call fails: "+err.Error())
	}
	return value
}

func listenOnLoopback() net.Listener { return must(net.Listen("tcp", "127.0.0.1:0")) }

func connectTo(listener net.Listener) (client, server net.Conn) {
	client = must(net.DialTCP("tcp", nil, listener.Addr().(*net.TCPAddr)))
	return client, must(listener.Accept())
}

type upgrade func(client, server net.Conn) (net.Conn, net.Conn)

func newTLS() upgrade {
	// OpenSSL 3.0's default, which is cheaper than Go's post-quantum one.
	curves := []tls.CurveID{tls.X25519}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(must(os.ReadFile(sibling(certificateFile))))
	forClient := &tls.Config{RootCAs: roots, ServerName: "localhost", CurvePreferences: curves}
	pair := must(tls.LoadX509KeyPair(sibling(certificateFile), sibling(keyFile)))
	forServer := &tls.Config{Certificates: []tls.Certificate{pair}, CurvePreferences: curves}
	return func(plainClient, plainServer net.Conn) (net.Conn, net.Conn) {
		client, server := tls.Client(plainClient, forClient), tls.Server(plainServer, forServer)
		accepted := make(chan error, 1)
		go func() { accepted <- server.Handshake() }()
		require(client.Handshake() == nil && <-accepted == nil, "the handshake succeeds")
		return client, server
	}
}

func echo(client, server net.Conn) float64 {
	go func() {
		for buffer := make([]byte, smallWrite); ; {
			must(io.ReadFull(server, buffer))
			must(server.Write(buffer))
		}
	}()
	text := bytes.Repeat([]byte("x"), smallWrite)
	return nanosPerStep(1, echoes, func(int64) {
		must(client.Write(text))
		must(io.ReadFull(client, text))
	})
}

func transfer(out, in net.Conn) float64 {
	const writes = streamBytes / largeWrite
	piece := bytes.Repeat([]byte("x"), largeWrite)
	buffer := make([]byte, streamBuffer)
	return elapsedNanos(func() {
		go func() {
			for range writes {
				must(out.Write(piece))
			}
		}()
		for left := streamBytes; left > 0; {
			left -= must(in.Read(buffer))
		}
	}) / float64(writes)
}

func connecting(count int64, secure upgrade) float64 {
	listener := listenOnLoopback()
	return nanosPerStep(1, count, func(int64) {
		client, server := secure(connectTo(listener))
		server.Close()
		client.Close()
	})
}

func fileLines(int) float64 {
	must(os.ReadFile(sibling("blocks"))) // Into the page cache.
	runtime.GC()
	reader := bufio.NewReaderSize(must(os.Open(sibling("blocks"))), streamBuffer)
	return nanosPerStep(1, blocks, func(int64) {
		require(len(must(reader.ReadSlice('\n'))) == blockSize, "a line is a block")
	})
}

func fileAppend(size int) float64 {
	file := must(os.CreateTemp("", "weft-bench"))
	os.Remove(file.Name())
	piece := bytes.Repeat([]byte("x"), size)
	return nanosPerStep(1, int64(min(streamBytes/size, sweepSteps/20)), func(int64) { must(file.Write(piece)) })
}

func fileSmall(int) float64 {
	path := sibling(certificateFile)
	return nanosPerStep(1, connections, func(int64) {
		require(len(must(os.ReadFile(path))) > 0, "the file has text")
	})
}

// answerNames is ../weft/streams.cc's name server.
func answerNames(socket net.PacketConn) {
	const header = 12
	query := make([]byte, 2048)
	for {
		_, from, err := socket.ReadFrom(query)
		require(err == nil, "queries arrive")
		end := header + bytes.IndexByte(query[header:], 0) + 5
		reply := append(query[:2:2], "\x81\x80\x00\x01\x00\x00\x00\x00\x00\x00"...)
		reply = append(reply, query[header:end]...)
		if query[end-3] == 1 {
			reply[7] = 1
			reply = append(reply, "\xc0\x0c\x00\x01\x00\x01\x00\x00\x00\x00\x00\x04\x7f\x00\x00\x01"...)
		}
		must(socket.WriteTo(reply, from))
	}
}

func resolve(int) float64 {
	server := must(net.ListenPacket("udp", "127.0.0.1:0"))
	go answerNames(server)
	resolver := net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		return net.DialUDP("udp", nil, server.LocalAddr().(*net.UDPAddr))
	}}
	return nanosPerStep(1, connections, func(int64) {
		must(resolver.LookupNetIP(context.Background(), "ip", "weft.test."))
	})
}
