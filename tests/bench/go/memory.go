package main

import (
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
)

// footprintBytes is resident memory plus page tables.
func footprintBytes() float64 {
	status, err := os.ReadFile("/proc/self/status")
	require(err == nil, "/proc/self/status is readable")
	total := 0
	words := strings.Fields(string(status))
	for i, word := range words {
		if word == "VmRSS:" || word == "VmPTE:" {
			kib, err := strconv.Atoi(words[i+1])
			require(err == nil, "/proc/self/status gives the memory in use")
			total += kib * 1024
		}
	}
	return float64(total)
}

func parked(int) float64 {
	var arriving, gate, leaving sync.WaitGroup
	var passed atomic.Int64
	arriving.Add(memoryTasks)
	gate.Add(1)
	leaving.Add(memoryTasks)
	park := func() {
		arriving.Done()
		gate.Wait()
		passed.Add(1)
		leaving.Done()
	}
	before := footprintBytes()
	for range memoryTasks {
		go park()
	}
	arriving.Wait()
	growth := footprintBytes() - before
	require(passed.Load() == 0, "every task is still parked when memory is read")
	gate.Done()
	leaving.Wait()
	return growth / memoryTasks
}
