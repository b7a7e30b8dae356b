package main

import (
	"bytes"
	"runtime"
	"runtime/metrics"
	"runtime/pprof"
	"sync"
)

func init() {
	workloads["stats"] = stats
	workloads["resize"] = resize
	addSizes("dump", dump, 10, 10_000)
}

// The goroutine profile as text groups equal stacks, as Weft's dump does.
func dump(tasks int) float64 {
	var arriving, gate sync.WaitGroup
	arriving.Add(tasks)
	gate.Add(1)
	var nanos float64
	inParallel(tasks+1, func(index int) {
		if index < tasks {
			arriving.Done()
			gate.Wait()
			return
		}
		arriving.Wait()
		nanos = nanosPerStep(1, dumps, func(int64) {
			var text bytes.Buffer
			require(pprof.Lookup("goroutine").WriteTo(&text, 1) == nil && text.Len() > 0, "the dump has text")
		})
		gate.Done()
	})
	return nanos
}

func stats(procs int) float64 {
	samples := []metrics.Sample{
		{Name: "/sched/gomaxprocs:threads"},
		{Name: "/sched/threads/total:threads"},
		{Name: "/sched/goroutines:goroutines"},
		{Name: "/sched/goroutines/waiting:goroutines"},
		{Name: "/sched/goroutines-created:goroutines"},
		{Name: "/sched/latencies:seconds"},
	}
	return nanosPerStep(1, sweepSteps/20, func(int64) {
		metrics.Read(samples)
		require(samples[0].Value.Uint64() == uint64(procs), "the count of Ps is right")
	})
}

func resize(procs int) float64 {
	return nanosPerStep(1, resizes, func(int64) {
		require(runtime.GOMAXPROCS(procs+1) == procs && runtime.GOMAXPROCS(procs) == procs+1, "the count of Ps follows")
	})
}
