package main

import (
	"os"
	"os/exec"
	"runtime/trace"
	"strconv"
	"strings"
)

func output(command ...string) string {
	text, err := exec.Command(command[0], command[1:]...).Output()
	require(err == nil, command[0]+" succeeds")
	return string(text)
}

// countEvents adds up the Count column of what -d=footprint prints.
func countEvents(footprint string) float64 {
	var events int
	for line := range strings.Lines(footprint) {
		if fields := strings.Fields(line); len(fields) == 5 {
			count, _ := strconv.Atoi(fields[3]) // The headings count as 0.
			events += count
		}
	}
	require(events >= roundTrips, "the trace is read")
	return float64(events)
}

// readTrace is the time that `go tool trace mode` takes for each event of a
// trace of pingPong.
func readTrace(procs int, mode string) float64 {
	file, err := os.CreateTemp("", "weft-bench-")
	require(err == nil, "a temporary file opens")
	defer os.Remove(file.Name())
	require(trace.Start(file) == nil, "the trace starts")
	pingPong(procs)
	trace.Stop()
	// The tool itself, so that the go command's own start is not timed.
	tool := strings.TrimSpace(output("go", "tool", "-n", "trace"))
	events := countEvents(output(tool, "-d=footprint", file.Name()))
	return elapsedNanos(func() { output(tool, mode, file.Name()) }) / events
}
