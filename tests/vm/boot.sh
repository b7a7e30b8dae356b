#!/bin/bash
# Usage: boot.sh MEMORY_MIB BINARY...
#
# Packs the test's runfiles and their shared libraries into an initramfs, and
# boots it. See guest.bzl.
set -euo pipefail
memory=$1
shift
kernel=tests/vm/vmlinuz
if [[ ! -e $kernel ]]; then
  echo "The guest's kernel is missing: run this test through tools/test." >&2
  exit 1
fi

root=$TEST_TMPDIR/root
mkdir -p "$root"/{bin,dev,proc,sys,test,tmp}
cp "$(command -v busybox)" "$root/bin/busybox"
install tests/vm/init.sh "$root/init"
find -L . -type f ! -path "./$kernel" -exec cp -L --parents -t "$root/test" {} +
# ldd fails for scripts and static programs, which need no libraries.
{ find -L . -type f -executable -exec ldd {} + 2>/dev/null || true; } |
  sed -n 's|^\t\(.* => \)\?\(/.*\) (0x.*|\2|p' | sort -u |
  xargs -r cp -L --parents -t "$root"
cp --parents /etc/ld.so.cache "$root" # GCC's libraries may be anywhere.
printf '%s\n' "$@" >"$root/binaries"
printf '%s' "${TESTBRIDGE_TEST_ONLY:-*}" >"$root/filter"
(cd "$root" && find . | busybox cpio -o -H newc) >"$TEST_TMPDIR/initramfs"

half=$((memory / 2))
qemu-system-x86_64 -accel tcg,thread=multi -cpu max -smp 8,sockets=2,cores=4 \
  -m $((2 * half)) \
  -object memory-backend-ram,id=ram0,size=${half}M -numa node,memdev=ram0,cpus=0-3 \
  -object memory-backend-ram,id=ram1,size=${half}M -numa node,memdev=ram1,cpus=4-7 \
  -nodefaults -nic none -display none -no-reboot \
  -serial stdio -serial "file:$TEST_TMPDIR/verdict" \
  -kernel "$kernel" -initrd "$TEST_TMPDIR/initramfs" \
  -append 'console=ttyS0 quiet panic=-1 no_timer_check cryptomgr.notests weft.guest=1' </dev/null
grep -q passed "$TEST_TMPDIR/verdict"
