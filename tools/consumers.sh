# shellcheck shell=bash
# For tools/install: the files by which pkg-config and CMake find the libraries.
# Both need $stage, $prefix, $version and $sanitize.
# shellcheck disable=SC2154

# Without the first, a large frame could step over a stack's guard. For the last,
# see tools/bazel/system.bzl.
readonly user_flags="-fstack-clash-protection -fno-omit-frame-pointer -pthread -D_GLIBCXX_CISO646"

# describe_to_pkg_config NAME BASE LINKER_FLAGS
#
# Libs has everything that the library needs. Naming abseil in Requires instead
# would cost pkgconf seconds on each call.
describe_to_pkg_config() {
  local run_path=
  # shellcheck disable=SC2016 # It is pkg-config's variable.
  [[ $1 != weft-shared || $prefix == /usr ]] || run_path=' -Wl,-rpath,${libdir}'
  install -D -m 644 /dev/stdin "$stage/lib/pkgconfig/$1.pc" <<EOF
prefix=${prefix// /\\ }
includedir=\${prefix}/include
libdir=\${prefix}/lib

Name: $1
Description: Go's scheduler for C++20 on Linux
Version: $version
Requires: $2
Cflags: -I\${includedir} $user_flags$sanitize
Libs: -L\${libdir}$run_path -l$1 $3 -pthread$sanitize
EOF
}

# describe_to_cmake NAME BASE LINKER_FLAGS: weft-dns becomes weft::dns.
describe_to_cmake() {
  local directory=$stage/lib/cmake/weft target=weft::${1#weft-} kind=STATIC file=lib$1.a
  [[ $1 != weft-shared ]] || kind=SHARED file=lib$1.so.$version
  if [[ ! -d $directory ]]; then
    mkdir -p "$directory"
    sed "s/@VERSION@/$version/" tools/weft-config-version.cmake \
      >"$directory/weft-config-version.cmake"
    cat >"$directory/weft-config.cmake" <<'EOF'
if(TARGET weft::weft)
  return()
endif()
if(CMAKE_VERSION VERSION_LESS 4.4)
  set(weft_FOUND FALSE)
  set(weft_NOT_FOUND_MESSAGE "Weft needs CMake 4.4 or later")
  return()
endif()
file(REAL_PATH "${CMAKE_CURRENT_LIST_DIR}/../../.." weft_PREFIX)
EOF
  fi
  cat >>"$directory/weft-config.cmake" <<EOF

add_library($target $kind IMPORTED)
set_target_properties($target PROPERTIES IMPORTED_LOCATION "\${weft_PREFIX}/lib/$file")
target_include_directories($target INTERFACE "\${weft_PREFIX}/include")
target_compile_features($target INTERFACE cxx_std_20)
target_compile_options($target INTERFACE $user_flags$sanitize)
target_link_libraries($target INTERFACE ${2:+weft::$2 }$3 -pthread$sanitize)
EOF
}
