package main

import (
	"sync"
	"time"
)

func init() {
	workloads["timers"] = timers
	addSizes("sleepers", sleepers, 10_000, 1_000_000)
	addSizes("tickers", tickers, 10_000)
}

func scattered(index int64, span time.Duration) time.Duration {
	return time.Duration(scramble(uint64(index)) % uint64(span))
}

func timers(int) float64 {
	return cpuNanos(func() {
		all := make([]*time.Timer, pendingDeadlines)
		for i := range all {
			all[i] = time.NewTimer(pendingTime)
		}
		for i, timer := range all {
			require(timer.Reset(scattered(int64(i), settleTime)), "it pends")
		}
		for _, timer := range all {
			<-timer.C
		}
	}) / pendingDeadlines
}

func sleepers(tasks int) float64 {
	each := 2 * sweepSteps / tasks
	span := time.Duration(tasks) * sleepSpacing
	var arriving, gate, sleeping sync.WaitGroup
	arriving.Add(tasks)
	gate.Add(1)
	sleeping.Add(tasks)
	var nanos float64
	inParallel(tasks+1, func(index int) {
		if index == tasks {
			arriving.Wait()
			nanos = elapsedNanos(func() {
				gate.Done()
				sleeping.Wait()
			})
			return
		}
		arriving.Done()
		gate.Wait()
		for i := range each {
			time.Sleep(scattered(int64(index*each+i), span))
		}
		sleeping.Done()
	})
	return nanos / float64(each*tasks)
}

func tickers(tasks int) float64 {
	ticks := sweepSteps / tasks
	return elapsedNanos(func() {
		inParallel(tasks, func(int) {
			ticker := time.NewTicker(time.Duration(tasks) * sleepSpacing)
			for range ticks {
				<-ticker.C
			}
			ticker.Stop()
		})
	}) / float64(ticks*tasks)
}
