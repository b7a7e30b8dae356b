package main

import (
	"math"
	"slices"
	"sync"
	"syscall"
	"time"
)

func elapsedNanos(work func()) float64 {
	start := time.Now()
	work()
	return float64(time.Since(start))
}

// cpuNanos gives the CPU time that the process uses during work.
func cpuNanos(work func()) float64 {
	used := func() int64 {
		var usage syscall.Rusage
		require(syscall.Getrusage(syscall.RUSAGE_SELF, &usage) == nil, "getrusage succeeds")
		return usage.Utime.Nano() + usage.Stime.Nano()
	}
	before := used()
	work()
	return float64(used() - before)
}

// nanosPerStep shares step(0) to step(steps-1) among goroutines.
func nanosPerStep(tasks int, steps int64, step func(int64)) float64 {
	each := steps / int64(tasks)
	return elapsedNanos(func() {
		inParallel(tasks, func(index int) {
			for i := range each {
				step(int64(index)*each + i)
			}
		})
	}) / float64(steps)
}

// scramble is the same hash as the C++ contestants'.
func scramble(x uint64) uint64 {
	const goldenRatio = 0x9e3779b97f4a7c15
	x = (x + 1) * goldenRatio
	x = (x ^ x>>32) * goldenRatio
	return x ^ x>>29
}

// inParallel runs body(0) to body(count-1), each in a goroutine, and waits.
func inParallel(count int, body func(index int)) {
	var running sync.WaitGroup
	running.Add(count)
	for i := range count {
		go func() {
			body(i)
			running.Done()
		}()
	}
	running.Wait()
}

func sumBelow(n int64) int64 { return n * (n - 1) / 2 }

// burn is a chain of dependent register operations.
//
//go:noinline
func burn(steps int) uint64 {
	x := uint64(1)
	for range steps {
		x ^= x << 13
		x ^= x >> 7
		x ^= x << 17
	}
	return x
}

// stepsFor gives the steps of burn that take d on an undisturbed CPU.
func stepsFor(d time.Duration) int {
	const trialSteps = 100_000
	best := math.Inf(1)
	for range 20 {
		best = min(best, elapsedNanos(func() { burn(trialSteps) }))
	}
	return int(float64(d) / best * trialSteps)
}

// sampleP99 calls sample for samplingTime and returns the p99 in microseconds.
func sampleP99(sample func() time.Duration) float64 {
	var samples []time.Duration
	for start := time.Now(); time.Since(start) < samplingTime; {
		samples = append(samples, sample())
	}
	slices.Sort(samples)
	return float64(samples[(len(samples)*99+99)/100-1]) / 1e3
}
