package main

import (
	"bytes"
	"runtime"
	"sync"
	"sync/atomic"
)

func spawn(int) float64 {
	runs := make([]byte, spawnTasks)
	nanos := elapsedNanos(func() {
		for range spawnRounds {
			inParallel(spawnTasks, func(i int) { runs[i]++ })
		}
	})
	require(bytes.Count(runs, []byte{spawnRounds}) == spawnTasks, "every task runs once")
	return nanos / (spawnTasks * spawnRounds)
}

func yield(procs int) float64 {
	var finished atomic.Int64
	nanos := elapsedNanos(func() {
		inParallel(yieldersPerProc*procs, func(int) {
			for range yields {
				runtime.Gosched()
			}
			finished.Add(1)
		})
	})
	require(int(finished.Load()) == yieldersPerProc*procs, "every yielder finishes")
	return nanos / (yieldersPerProc * yields)
}

func sumByWaitGroup(first, leaves int64) int64 {
	if leaves == 1 {
		return first
	}
	share := leaves / skynetFanOut
	// One allocation for all that the children share.
	var node struct {
		running sync.WaitGroup
		sum     atomic.Int64
	}
	node.running.Add(skynetFanOut)
	for i := range int64(skynetFanOut) {
		go func() {
			node.sum.Add(sumByWaitGroup(first+i*share, share))
			node.running.Done()
		}()
	}
	node.running.Wait()
	return node.sum.Load()
}

func sumByChannel(first, leaves int64) int64 {
	if leaves == 1 {
		return first
	}
	share := leaves / skynetFanOut
	sums := make(chan int64, skynetFanOut)
	for i := range int64(skynetFanOut) {
		go func() { sums <- sumByChannel(first+i*share, share) }()
	}
	var sum int64
	for range skynetFanOut {
		sum += <-sums
	}
	return sum
}

func skynet(sumTree func(first, leaves int64) int64) float64 {
	return elapsedNanos(func() {
		require(sumTree(0, skynetLeaves) == sumBelow(skynetLeaves), "the leaves add up")
	}) / 1e6
}

func cpu(int) float64 {
	expected := burn(cpuSteps)
	var right atomic.Int64
	nanos := elapsedNanos(func() {
		inParallel(cpuTasks, func(int) {
			if burn(cpuSteps) == expected {
				right.Add(1)
			}
		})
	})
	require(right.Load() == cpuTasks, "every task computes the same value")
	return nanos / 1e6
}
