// The Go contestant: `PROGRAM WORKLOAD PROCS` prints one number.
package main

import (
	"fmt"
	"maps"
	"os"
	"runtime"
	"slices"
	"strconv"
)

var workloads = map[string]func(procs int) float64{
	"spawn":       spawn,
	"yield":       yield,
	"skynet":      func(int) float64 { return skynet(sumByWaitGroup) },
	"skynet-chan": func(int) float64 { return skynet(sumByChannel) },
	"cpu":         cpu,
	"pingpong":    pingPong,
	"mpmc":        mpmc,
	"mutex":       mutex,
	"sleep":       sleep,
	"inject":      inject,
	"idle":        idle,
	"hog":         func(procs int) float64 { return besideHogs(procs, 0) },
	"hog-compute": func(procs int) float64 { return besideHogs(procs, stepsFor(computeTime)) },
	"blocked":     blocked,
	"traced":      traced,
	"recorded":    recorded,
	"parked":      parked,

	"select2":       func(int) float64 { return fanIn(2) },
	"select8":       func(int) float64 { return fanIn(8) },
	"select2-wait":  func(int) float64 { return selectWait(2) },
	"select8-wait":  func(int) float64 { return selectWait(8) },
	"deadline":      func(int) float64 { return besidePendingDeadlines(deadline) },
	"deadline-wait": func(int) float64 { return besidePendingDeadlines(deadlineWait) },

	"trace-read":    func(procs int) float64 { return readTrace(procs, "-d=footprint") },
	"trace-explain": func(procs int) float64 { return readTrace(procs, "-pprof=sched") },
}

// addSizes adds the workload NAME-SIZE for each size.
func addSizes(name string, body func(size int) float64, sizes ...int) {
	for _, size := range sizes {
		workloads[name+"-"+strconv.Itoa(size)] = func(int) float64 { return body(size) }
	}
}

func main() {
	if len(os.Args) == 3 {
		procs, err := strconv.Atoi(os.Args[2])
		if run := workloads[os.Args[1]]; run != nil && err == nil && procs > 0 {
			runtime.GOMAXPROCS(procs)
			fmt.Printf("%.4f\n", run(procs))
			return
		}
	}
	fmt.Fprintln(os.Stderr, "usage:", os.Args[0], "WORKLOAD PROCS\nworkloads:", slices.Sorted(maps.Keys(workloads)))
	os.Exit(2)
}

// require ends the process unless holds, so that a wrong answer yields no figure.
func require(holds bool, expectation string) {
	if !holds {
		fmt.Fprintln(os.Stderr, "wrong result: expected that", expectation)
		os.Exit(1)
	}
}
