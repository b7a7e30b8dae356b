package main

import (
	"os"
	"runtime/trace"
)

// traced is what the tracer adds to a round trip of pingPong.
func traced(procs int) float64 {
	file, err := os.CreateTemp("", "weft-bench-")
	require(err == nil, "a temporary file opens")
	defer os.Remove(file.Name())
	plain := pingPong(procs)
	require(trace.Start(file) == nil, "the trace starts")
	defer trace.Stop()
	return pingPong(procs) - plain
}

// recorded is the same for the flight recorder.
func recorded(procs int) float64 {
	plain := pingPong(procs)
	recorder := trace.NewFlightRecorder(trace.FlightRecorderConfig{})
	require(recorder.Start() == nil, "the flight recorder starts")
	defer recorder.Stop()
	return pingPong(procs) - plain
}
