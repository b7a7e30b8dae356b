#!/bin/busybox sh
# shellcheck shell=dash
# The guest's first process. If it exits early, the kernel panics, QEMU stops
# and the test fails for want of a verdict.
set -e
/bin/busybox --install -s /bin
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
mount -t cgroup2 cgroup2 /sys/fs/cgroup
stty -onlcr
ip link set lo up

GTEST_FILTER=$(cat /filter)
export GTEST_FILTER GTEST_COLOR=no PATH=/bin
cd /test
verdict=passed
while read -r binary; do
  "./$binary" </dev/null || {
    echo "$binary exited with status $?"
    verdict=failed
  }
done </binaries
echo "$verdict" >/dev/ttyS1
# Changing the console's mode waits until its output has drained.
stty onlcr
reboot -f
