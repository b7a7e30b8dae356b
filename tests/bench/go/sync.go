package main

import (
	"sync"
	"sync/atomic"
)

func pingPong(int) float64 {
	ping, pong := make(chan int64), make(chan int64)
	var ball int64
	nanos := elapsedNanos(func() {
		go func() {
			for value := range ping {
				pong <- value + 1
			}
		}()
		for range roundTrips {
			ping <- ball
			ball = <-pong
		}
		close(ping)
	})
	require(ball == roundTrips, "every trip adds one")
	return nanos / roundTrips
}

func mpmc(int) float64 {
	const each = mpmcMessages / mpmcSides
	channel := make(chan int64, mpmcCapacity)
	var sent, total atomic.Int64
	nanos := elapsedNanos(func() {
		inParallel(2*mpmcSides, func(index int) {
			if index < mpmcSides {
				for i := range each {
					channel <- int64(index*each + i)
				}
				if sent.Add(1) == mpmcSides {
					close(channel)
				}
				return
			}
			var sum int64
			for value := range channel {
				sum += value
			}
			total.Add(sum)
		})
	})
	require(total.Load() == sumBelow(mpmcMessages), "every message arrives once")
	return nanos / mpmcMessages
}

func mutex(int) float64 {
	var guarded struct {
		sync.Mutex
		count int64
	}
	nanos := elapsedNanos(func() {
		inParallel(lockers, func(int) {
			for range locks {
				guarded.Lock()
				guarded.count++
				guarded.Unlock()
			}
		})
	})
	require(guarded.count == lockers*locks, "no increment is lost")
	return nanos / (lockers * locks)
}
