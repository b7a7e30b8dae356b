#!/bin/sh
exec tests/stress/soak --seconds=300
