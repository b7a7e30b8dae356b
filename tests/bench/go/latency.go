package main

import (
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// lateness is the time from when a sleep should end until steps of burn after it are done.
func lateness(d time.Duration, steps int) time.Duration {
	due := time.Now().Add(d)
	time.Sleep(d)
	require(time.Since(due) >= 0, "no sleep ends early")
	burn(steps)
	return time.Since(due)
}

// blockThread sleeps in the kernel rather than in the scheduler.
func blockThread(d time.Duration) {
	left := syscall.NsecToTimespec(int64(d))
	for syscall.Nanosleep(&left, &left) == syscall.EINTR {
	}
}

func sleep(int) float64 {
	return sampleP99(func() time.Duration { return lateness(shortSleep, 0) })
}

// Go has no plain threads. The nearest thing is a goroutine locked to its own,
// so that the task must start on another. It waits on a channel, which gives up
// its P at once; a system call would keep the P until the monitor noticed.
func inject(int) float64 {
	runtime.LockOSThread()
	blockThread(settleTime)
	delay := make(chan time.Duration, 1)
	return sampleP99(func() time.Duration {
		blockThread(injectGap)
		submitted := time.Now()
		go func() { delay <- time.Since(submitted) }()
		return <-delay
	})
}

func idle(procs int) float64 {
	inParallel(4*procs, func(int) { burn(cpuSteps) })
	var wall float64
	cpu := cpuNanos(func() { wall = elapsedNanos(func() { time.Sleep(samplingTime) }) })
	return 100 * cpu / wall
}

func besideHogs(procs, steps int) float64 {
	var spinning atomic.Int64
	var stop atomic.Bool
	defer stop.Store(true)
	for range procs {
		go func() {
			spinning.Add(1)
			for !stop.Load() {
			}
		}()
	}
	for int(spinning.Load()) < procs {
		time.Sleep(longSleep)
	}
	return sampleP99(func() time.Duration { return lateness(longSleep, steps) })
}

func blocked(procs int) float64 {
	var blockers sync.WaitGroup
	defer blockers.Wait()
	return sampleP99(func() time.Duration {
		for range procs {
			blockers.Go(func() { blockThread(blockTime) })
		}
		late := lateness(longSleep, 0)
		time.Sleep(blockGap)
		return late
	})
}
