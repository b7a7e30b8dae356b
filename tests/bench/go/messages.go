package main

import (
	"reflect"
	"runtime"
	"sync"
)

func init() {
	workloads["message-256"] = func(int) float64 {
		return stream(sweepSteps/2, func(i int64) [32]int64 { return [32]int64{i} },
			func(m *[32]int64) int64 { return m[0] })
	}
	workloads["message-4096"] = func(int) float64 {
		return stream(sweepSteps/2, func(i int64) [512]int64 { return [512]int64{i} },
			func(m *[512]int64) int64 { return m[0] })
	}
	workloads["message-owned"] = func(int) float64 {
		return stream(sweepSteps, func(i int64) *[8]int64 { return &[8]int64{i} },
			func(m **[8]int64) int64 { return (*m)[0] })
	}
	workloads["try"] = try
	addSizes("pipeline", func(stages int) float64 { return pipeline(stages, 0) }, 10, 1000)
	addSizes("buffered-pipeline", func(stages int) float64 { return pipeline(stages, streamCapacity) }, 10, 1000)
	addSizes("request", request, 1, 100, 10_000)
	addSizes("select-list", selectList, 100, 10_000)
	addSizes("threads-send", threadsSend, 1, 16)
	addSizes("threads-spawn", threadsSpawn, 1, 16)
}

func stream[T any](count int64, create func(int64) T, number func(*T) int64) float64 {
	channel := make(chan T, streamCapacity)
	var sum int64
	nanos := elapsedNanos(func() {
		go func() {
			for i := range count {
				channel <- create(i)
			}
		}()
		// One variable for all, as it escapes.
		var message T
		for range count {
			message = <-channel
			sum += number(&message)
		}
	})
	require(sum == sumBelow(count), "every message arrives")
	return nanos / float64(count)
}

func pipeline(stages, capacity int) float64 {
	count := int64(2 * sweepSteps / stages)
	links := make([]chan int64, stages+1)
	for i := range links {
		links[i] = make(chan int64, capacity)
	}
	var sum int64
	nanos := elapsedNanos(func() {
		for i := range stages {
			go func(in <-chan int64, out chan<- int64) {
				for n := range in {
					out <- n + 1
				}
				close(out)
			}(links[i], links[i+1])
		}
		go func() {
			for i := range count {
				links[0] <- i
			}
			close(links[0])
		}()
		for n := range links[stages] {
			sum += n
		}
	})
	require(sum == sumBelow(count)+count*int64(stages), "each stage sees each")
	return nanos / float64(count*int64(stages))
}

func request(clients int) float64 {
	type call struct {
		number int64
		reply  chan int64
	}
	requests := make(chan call, streamCapacity)
	go func() {
		for r := range requests {
			r.reply <- r.number
		}
	}()
	return nanosPerStep(clients, sweepSteps/2, func(i int64) {
		reply := make(chan int64, 1)
		requests <- call{i, reply}
		require(<-reply == i, "each request gets its own reply")
	})
}

func try(int) float64 {
	channel := make(chan int64, 1)
	send := func(n int64) bool {
		select {
		case channel <- n:
			return true
		default:
			return false
		}
	}
	receive := func() bool {
		select {
		case <-channel:
			return true
		default:
			return false
		}
	}
	return nanosPerStep(1, 2*sweepSteps, func(i int64) {
		require(send(i) && !send(i) && receive() && !receive(), "the channel holds one value")
	})
}

func selectList(size int) float64 {
	count := int64(sweepSteps / size)
	channels := make([]chan int64, size)
	cases := make([]reflect.SelectCase, size)
	for i := range channels {
		channels[i] = make(chan int64)
		cases[i] = reflect.SelectCase{Dir: reflect.SelectRecv, Chan: reflect.ValueOf(channels[i])}
	}
	var sum int64
	nanos := elapsedNanos(func() {
		go func() {
			for i := range count {
				channels[i%int64(size)] <- i
			}
		}()
		for range count {
			_, value, _ := reflect.Select(cases)
			sum += value.Int()
		}
	})
	require(sum == sumBelow(count), "every message arrives")
	return nanos / float64(count)
}

// fromThreads calls step sweepSteps times in all, from goroutines that each
// have a thread to themselves, beside drain.
func fromThreads(threads int, step func(int64), drain func()) float64 {
	return elapsedNanos(func() {
		for t := range int64(threads) {
			go func() {
				runtime.LockOSThread()
				for i := t; i < sweepSteps; i += int64(threads) {
					step(i)
				}
			}()
		}
		drain()
	}) / sweepSteps
}

func threadsSend(threads int) float64 {
	channel := make(chan int64, mpmcCapacity)
	return fromThreads(threads, func(i int64) { channel <- i }, func() {
		var sum int64
		for range sweepSteps {
			sum += <-channel
		}
		require(sum == sumBelow(sweepSteps), "every message arrives")
	})
}

func threadsSpawn(threads int) float64 {
	var running sync.WaitGroup
	running.Add(sweepSteps)
	done := running.Done
	return fromThreads(threads, func(int64) { go done() }, running.Wait)
}
