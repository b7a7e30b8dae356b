package main

import (
	"context"
	"time"
)

type ways []chan int64

func makeWays(count, capacity int) ways {
	made := make(ways, count)
	for i := range made {
		made[i] = make(chan int64, capacity)
	}
	return made
}

// recvAny selects over two or eight channels, with no reflection.
func (w ways) recvAny() (value int64) {
	if len(w) == 2 {
		select {
		case value = <-w[0]:
		case value = <-w[1]:
		}
		return value
	}
	select {
	case value = <-w[0]:
	case value = <-w[1]:
	case value = <-w[2]:
	case value = <-w[3]:
	case value = <-w[4]:
	case value = <-w[5]:
	case value = <-w[6]:
	case value = <-w[7]:
	}
	return value
}

func fanIn(count int) float64 {
	each := selectMessages / count
	channels := makeWays(count, mpmcCapacity)
	var sum int64
	nanos := elapsedNanos(func() {
		inParallel(count+1, func(index int) {
			if index == count {
				var local int64
				for range selectMessages {
					local += channels.recvAny()
				}
				sum = local
				return
			}
			for i := range each {
				channels[index] <- int64(index*each + i)
			}
		})
	})
	require(sum == sumBelow(selectMessages), "every message arrives once")
	return nanos / selectMessages
}

// rally times trip passing the ball to serve, which passes it back plus one.
func rally(trip func(ball int64) int64, serve func()) float64 {
	var ball int64
	nanos := elapsedNanos(func() {
		go func() {
			for range roundTrips {
				serve()
			}
		}()
		for range roundTrips {
			ball = trip(ball)
		}
	})
	require(ball == roundTrips, "every trip adds one")
	return nanos / roundTrips
}

func selectWait(count int) float64 {
	channels, pong := makeWays(count, 0), make(chan int64)
	mask := int64(count - 1)
	return rally(func(ball int64) int64 {
		channels[ball&mask] <- ball
		return <-pong
	}, func() { pong <- channels.recvAny() + 1 })
}

// besidePendingDeadlines needs no goroutines: a context's timer is in the heap
// from the start.
func besidePendingDeadlines(measure func() float64) float64 {
	cancels := make([]context.CancelFunc, pendingDeadlines)
	for i := range cancels {
		_, cancels[i] = context.WithTimeout(context.Background(), pendingTime+time.Duration(i)*time.Millisecond)
	}
	figure := measure()
	for _, cancel := range cancels {
		cancel()
	}
	return figure
}

func deadline() float64 {
	return elapsedNanos(func() {
		for range roundTrips {
			_, cancel := context.WithTimeout(context.Background(), deadlineTime)
			cancel()
		}
	}) / roundTrips
}

// deadlineWait reuses one timer, which is cheaper than a context for each trip.
func deadlineWait() float64 {
	ping, pong := make(chan int64), make(chan int64)
	timer := time.NewTimer(deadlineTime)
	return rally(func(ball int64) int64 {
		timer.Reset(deadlineTime)
		ping <- ball
		select {
		case ball = <-pong:
		case <-timer.C:
		}
		timer.Stop()
		return ball
	}, func() { pong <- <-ping + 1 })
}
