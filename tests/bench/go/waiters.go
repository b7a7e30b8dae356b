package main

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
)

func init() {
	for name, body := range map[string]func(int) float64{
		"close":        closeAll,
		"condvar":      condVar,
		"workers":      workerPool,
		"held-mutex":   heldMutex,
		"shared-mutex": sharedMutex,
		"semaphore":    semaphore,
		"cancel":       cancelAll,
	} {
		addSizes(name, body, 1, 100, 10_000)
	}
}

// In each round all waiters arrive and call wait, and then release runs.
func broadcast(waiters int, wait, release func(round int)) float64 {
	rounds := sweepSteps / 2 / waiters
	var arriving sync.WaitGroup
	arriving.Add(waiters)
	return elapsedNanos(func() {
		inParallel(waiters+1, func(index int) {
			for round := range rounds {
				if index < waiters {
					arriving.Done()
					wait(round)
				} else {
					arriving.Wait()
					arriving.Add(waiters)
					release(round)
				}
			}
		})
	}) / float64(rounds*waiters)
}

func closeAll(waiters int) float64 {
	gates := make([]chan struct{}, sweepSteps/2/waiters)
	for i := range gates {
		gates[i] = make(chan struct{})
	}
	return broadcast(waiters, func(round int) {
		_, open := <-gates[round]
		require(!open, "it closes")
	}, func(round int) { close(gates[round]) })
}

func condVar(waiters int) float64 {
	var mutex sync.Mutex
	changed := sync.NewCond(&mutex)
	released := -1
	return broadcast(waiters, func(round int) {
		mutex.Lock()
		for released < round {
			changed.Wait()
		}
		mutex.Unlock()
	}, func(round int) {
		mutex.Lock()
		released = round
		mutex.Unlock()
		changed.Broadcast()
	})
}

func workerPool(workers int) float64 {
	jobs := make(chan int64)
	var sum atomic.Int64
	nanos := elapsedNanos(func() {
		inParallel(workers+1, func(index int) {
			if index == workers {
				for i := range int64(sweepSteps) {
					jobs <- i
				}
				close(jobs)
				return
			}
			var own int64
			for job := range jobs {
				own += job
			}
			sum.Add(own)
		})
	})
	require(sum.Load() == sumBelow(sweepSteps), "every job is done once")
	return nanos / sweepSteps
}

// The holders of these three yield, so that the others really wait.
func heldMutex(tasks int) float64 {
	var mutex sync.Mutex
	var holder int64
	return nanosPerStep(tasks, sweepSteps/2, func(step int64) {
		mutex.Lock()
		holder = step
		runtime.Gosched()
		require(holder == step, "the mutex excludes")
		mutex.Unlock()
	})
}

func sharedMutex(tasks int) float64 {
	var mutex sync.RWMutex
	var value int64
	return nanosPerStep(tasks, sweepSteps/2, func(step int64) {
		if step%readsPerWrite == 0 {
			mutex.Lock()
			value++
			mutex.Unlock()
			return
		}
		mutex.RLock()
		before := value
		runtime.Gosched()
		require(value == before, "readers exclude writers")
		mutex.RUnlock()
	})
}

func semaphore(tasks int) float64 {
	room := make(chan struct{}, permits)
	var inside atomic.Int32
	return nanosPerStep(tasks, sweepSteps/2, func(int64) {
		room <- struct{}{}
		require(inside.Add(1) <= permits, "the semaphore bounds its holders")
		runtime.Gosched()
		inside.Add(-1)
		<-room
	})
}

func cancelAll(waiters int) float64 {
	silent := make(chan int)
	return nanosPerStep(1, int64(sweepSteps/4/waiters), func(int64) {
		var arriving, running sync.WaitGroup
		arriving.Add(waiters)
		running.Add(waiters)
		ctx, cancel := context.WithCancel(context.Background())
		for range waiters {
			go func() {
				arriving.Done()
				select {
				case <-silent:
					require(false, "it is cancelled")
				case <-ctx.Done():
				}
				running.Done()
			}()
		}
		arriving.Wait()
		cancel()
		running.Wait()
	}) / float64(waiters)
}
