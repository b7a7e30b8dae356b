#!/bin/bash
# Usage: tests/install/cmake.sh PREFIX
#
# Builds the manual's CMake project against a copy of PREFIX that has moved.
set -euo pipefail
prefix=$(realpath "${1:-.}")
source "$(dirname "$0")/lib.sh"

cp -r "$prefix" "moved prefix"
cp "$sources"/{main,service,io_app}.cc .
snippet docs/install.md cmake >CMakeLists.txt
cat >>CMakeLists.txt <<'EOF'
add_executable(shared main.cc service.cc)
target_link_libraries(shared PRIVATE weft::shared)
add_executable(io_app io_app.cc)
target_link_libraries(io_app PRIVATE weft::dns weft::file weft::tls weft::xdp)
find_package(weft 99 QUIET)
if(weft_FOUND)
  message(FATAL_ERROR "any version will do")
endif()
EOF
cmake -B build -DCMAKE_PREFIX_PATH="$work/moved prefix" >cmake.log
cmake --build build --parallel "$(nproc)" >cmake.log
check_service "CMake's weft::weft" build/service
check_service "CMake's weft::shared" build/shared
[[ $(build/io_app) == 127.0.0.1:80 ]] || die "CMake's DNS, file, TLS or XDP library does not work"
