package main

import (
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

func init() {
	workloads["cold-burst"] = func(int) float64 {
		return elapsedNanos(func() { gather(spawnTasks, 0) }) / spawnTasks
	}
	workloads["fibonacci"] = func(int) float64 {
		return elapsedNanos(func() { require(fibonacci(fibonacciOf) == fibonacciSum, "the sum is right") }) / 1e6
	}
	workloads["lopsided"] = func(int) float64 {
		return elapsedNanos(func() {
			require(lopsided(0, lopsidedRoots) == lopsidedNodes, "every node is counted")
		}) / 1e6
	}
	workloads["chain"] = func(int) float64 {
		return nanosPerStep(1, sweepSteps/2/chainLinks, func(int64) {
			require(chain(chainLinks) == chainLinks, "every link is counted")
		}) / chainLinks
	}
	workloads["scope"] = func(int) float64 { return scope(nil) }
	workloads["bounded-scope"] = func(int) float64 { return scope(make(chan struct{}, permits)) }
	workloads["locked-thread"] = lockedThread
	addSizes("deep", deep, 1, 1000)
	addSizes("burst", burst, 10, 1000, 100_000)
	addSizes("blockers", blockers, 10, 1000)
}

// descend calls bottom under depth frames of a little over 1 KiB.
//
//go:noinline
func descend(depth int, bottom func()) int {
	var frame [1024]byte
	frame[depth] = 1
	below := 0
	if depth == 1 {
		bottom()
	} else {
		below = descend(depth-1, bottom)
	}
	return below + int(frame[depth])
}

// gather makes count goroutines exist at once, each depth frames down.
func gather(count, depth int) {
	var arriving sync.WaitGroup
	arriving.Add(count)
	meet := func() {
		arriving.Done()
		arriving.Wait()
	}
	inParallel(count, func(int) {
		if depth == 0 {
			meet()
		} else {
			require(descend(depth, meet) == depth, "every frame keeps its value")
		}
	})
}

func deep(tasks int) float64 {
	return nanosPerStep(1, int64(deepTasks/tasks), func(int64) { gather(tasks, deepFrames) }) / float64(tasks)
}

func burst(tasks int) float64 {
	count := min(bursts, sweepSteps/tasks)
	nanos := 0.0
	for range count {
		time.Sleep(longSleep)
		nanos += elapsedNanos(func() { gather(tasks, 0) })
	}
	return nanos / float64(count*tasks)
}

// A forked goroutine and its result, in one allocation.
type fork struct {
	running sync.WaitGroup
	result  int64
}

func fibonacci(n int) int64 {
	if n < 2 {
		return int64(n)
	}
	var deeper fork
	deeper.running.Add(1)
	go func() {
		deeper.result = fibonacci(n - 1)
		deeper.running.Done()
	}()
	other := fibonacci(n - 2)
	deeper.running.Wait()
	return deeper.result + other
}

func lopsided(seed uint64, children int) int64 {
	var nodes atomic.Int64
	inParallel(children, func(index int) {
		if own := scramble(seed + uint64(index)); own%1000 < fertilePerMille {
			nodes.Add(lopsided(own, litter))
		} else {
			nodes.Add(1)
		}
	})
	return nodes.Load() + 1
}

func chain(links int) int64 {
	if links == 0 {
		return 0
	}
	var next fork
	next.running.Add(1)
	go func() {
		next.result = chain(links - 1)
		next.running.Done()
	}()
	next.running.Wait()
	return next.result + 1
}

// scope does what errgroup does, with its limit if room is not nil.
func scope(room chan struct{}) float64 {
	var done atomic.Int64
	var running sync.WaitGroup
	child := func() {
		done.Add(1)
		if room != nil {
			<-room
		}
		running.Done()
	}
	nanos := elapsedNanos(func() {
		for range sweepSteps {
			if room != nil {
				room <- struct{}{}
			}
			running.Add(1)
			go child()
		}
		running.Wait()
	})
	require(done.Load() == sweepSteps, "every child runs once")
	return nanos / sweepSteps
}

func blockers(tasks int) float64 {
	return nanosPerStep(tasks, blockingCalls, func(int64) {
		left := syscall.NsecToTimespec(int64(shortSleep))
		for syscall.Nanosleep(&left, &left) == syscall.EINTR {
		}
	})
}

func lockedThread(int) float64 {
	there, back := make(chan int64), make(chan int64)
	go func() {
		runtime.LockOSThread()
		for n := range there {
			back <- n
		}
	}()
	return nanosPerStep(1, sweepSteps/100, func(i int64) {
		there <- i
		require(<-back == i, "the echo is right")
	})
}
