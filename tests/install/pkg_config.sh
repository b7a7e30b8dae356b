#!/bin/bash
# Usage: tests/install/pkg_config.sh
#
# Uses each library that pkg-config finds from C++20, and links Weft in each way.
# shellcheck disable=SC2046 # The flags are separate words.
set -euo pipefail
source "$(dirname "$0")/lib.sh"

snippet README.md cpp >app.cc
g++ -std=c++23 -O2 -Wall -Wextra -Werror app.cc $(pkg-config --cflags --libs weft)
./a.out || die "the README's program failed"
check_build_id a.out
for block in 1 2 3 4; do snippet docs/guide.md cpp $block; done >guide.cc
g++ -std=c++20 -Wall -Wextra -Werror guide.cc $(pkg-config --cflags --libs weft) -o guide
[[ $(gdb -q -nx -batch -x "$(pkg-config --variable=prefix weft)/share/weft/weft_gdb.py" \
  -ex 'break weft::internal::FiberMain' -ex run -ex 'weft fibers' a.out 2>&1) == \
  *"1 fiber [running], spawned at app.cc:"* ]] ||
  die "the installed gdb script does not find the program's fiber"
if grep -E 'libweft|prometheus|libbpf|libssl|libcares|liburing|libxdp|libmnl' <<<"$(ldd a.out)"; then
  die "the core library brings in others' dependencies"
fi
for sanitizer in address thread; do
  g++ -std=c++20 -fsanitize=$sanitizer app.cc $(pkg-config --cflags --libs weft)
  [[ $(./a.out 2>&1) == *"Weft must be built with"* ]] ||
    die "a program with -fsanitize=$sanitizer accepted an ordinary library"
done

g++ -std=c++20 "$sources/io_app.cc" $(pkg-config --cflags --libs weft-{dns,file,tls,xdp})
check_io_app ./a.out
snippet docs/testing.md cpp >test.cc
g++ -std=c++20 test.cc $(pkg-config --cflags --libs weft-testing gtest_main)
grep -q 'PASSED  ] 1 test' <<<"$(./a.out)" || die "the installed testing library does not work"

g++ -std=c++20 -O2 -fPIC -c "$sources"/{service,main,loader}.cc $(pkg-config --cflags weft)
g++ loader.o -o loader
g++ -shared -fPIC "$sources/late_library.cc" -o liblate.so
for library in weft weft-shared; do
  g++ main.o service.o $(pkg-config --libs $library)
  check_service "$library in a program" ./a.out
  g++ main.o service.o -Wl,--no-as-needed -ljemalloc $(pkg-config --libs $library)
  grep -q jemalloc <<<"$(ldd a.out)" || die "jemalloc was left out"
  check_service "$library after jemalloc" env MALLOC_CONF=background_thread:true ./a.out

  g++ -shared service.o $(pkg-config --libs $library) -Wl,-z,now -o libservice.so
  g++ main.o "$work/libservice.so"
  check_service "$library in a shared library" ./a.out
  check_service "$library in a plug-in" ./loader ./libservice.so
  check_service "$library in a plug-in, with jemalloc preloaded" \
    env LD_PRELOAD=libjemalloc.so.2 ./loader ./libservice.so
done
g++ -shared service.o $(pkg-config --libs weft) -Wl,--exclude-libs,ALL -o libservice.so
check_service "weft hidden in a plug-in" ./loader ./libservice.so
