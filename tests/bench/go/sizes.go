package main

import "time"

// The same numbers as in ../common/sizes.h.
const (
	spawnTasks      = 100_000
	spawnRounds     = 10
	yieldersPerProc = 2
	yields          = 1_000_000
	skynetFanOut    = 10
	skynetLeaves    = 1_000_000
	cpuTasks        = 64
	cpuSteps        = 2_000_000

	roundTrips   = 1_000_000
	mpmcSides    = 4
	mpmcCapacity = 128
	mpmcMessages = 4_000_000
	lockers      = 64
	locks        = 50_000

	selectMessages   = 2_000_000
	pendingDeadlines = 1_000_000
	pendingTime      = time.Hour
	deadlineTime     = time.Minute

	samplingTime = time.Second
	shortSleep   = 100 * time.Microsecond
	longSleep    = time.Millisecond
	injectGap    = 2 * time.Millisecond
	computeTime  = 500 * time.Microsecond
	blockTime    = 100 * time.Millisecond
	blockGap     = 10 * time.Millisecond
	settleTime   = 100 * time.Millisecond

	memoryTasks = 1_000_000

	sweepSteps      = 1_000_000
	streamCapacity  = 64
	readsPerWrite   = 16
	permits         = 8
	deepFrames      = 100
	deepTasks       = 20_000
	bursts          = 200
	fibonacciOf     = 28
	fibonacciSum    = 317_811
	lopsidedRoots   = 2000
	fertilePerMille = 124
	litter          = 8
	lopsidedNodes   = 140_561
	chainLinks      = 10_000
	blockingCalls   = 10_000
	streamBytes     = 256_000_000
	streamBuffer    = 65_536
	largeWrite      = 1_000_000
	smallWrite      = 100
	echoes          = 10_000
	sleepSpacing    = 100 * time.Nanosecond
	connections     = 4000
	dumps           = 20
	resizes         = 500

	certificateFile = "certificate.pem"
	keyFile         = "key.pem"
)
