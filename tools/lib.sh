# shellcheck shell=bash
# Shared by the scripts in tools/. Sourcing it sets WEFT_ROOT and WEFT_CACHE.

WEFT_ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
# Holds what the scripts download.
WEFT_CACHE=${WEFT_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/weft}

die() {
  echo "${0##*/}: $*" >&2
  exit 1
}

# Prints the comment at the top of the running script.
usage() {
  sed -n '2,/^[^#]/s/^# \?//p' "$0"
}

# Answers --help and --version, wherever they are among the arguments.
standard_flags() {
  local argument
  for argument; do
    case $argument in
      -h | --help) usage && exit ;;
      --version) echo "weft $(<"$WEFT_ROOT/VERSION")" && exit ;;
    esac
  done
}

as_root() {
  if ((EUID == 0)); then
    "$@"
  else
    command -v sudo >/dev/null || die "run this as root, or install sudo: $*"
    sudo "$@"
  fi
}

apt_update() {
  [[ -n ${apt_is_updated:-} ]] || as_root apt-get update -qq >&2
  apt_is_updated=1
}

apt_install() {
  as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq -y --no-install-recommends "$@" >&2
}

# Debian's package would start a server on every interface, now and at each
# boot. Only its programs are wanted.
install_prometheus() {
  local status=0
  [[ ! -d /run/systemd/system ]] || as_root systemctl -q mask --runtime prometheus
  apt_install prometheus || status=$?
  [[ ! -d /run/systemd/system ]] || as_root systemctl -q unmask --runtime prometheus
  ((status == 0)) || return "$status"
  as_root invoke-rc.d --quiet prometheus stop >&2 || true
  as_root update-rc.d prometheus disable
}

# Clang 22 is only there. Debian's installer and images list it; debootstrap does not.
need_security_suite() {
  local suites list=/etc/apt/sources.list.d/debian-security.list
  # shellcheck disable=SC2016 # The variable is apt's.
  suites=$(apt-get indextargets --no-release-info --format '$(RELEASE)')
  if grep -qx bookworm <<<"$suites" && ! grep -qx bookworm-security <<<"$suites"; then
    echo "Adding Debian's security updates, which have Clang 22, to $list" >&2
    as_root tee -a "$list" >/dev/null \
      <<<"deb http://deb.debian.org/debian-security bookworm-security main"
    apt_is_updated=
  fi
}

# need_packages PACKAGE...: installs those Debian packages that are missing.
need_packages() {
  local package missing=()
  for package; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
      missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  command -v apt-get >/dev/null || die "needs these Debian 12 packages: ${missing[*]}"
  echo "Installing ${missing[*]}" >&2
  if [[ " ${missing[*]} " == *"-22 "* ]]; then need_security_suite; fi
  apt_update
  if [[ " ${missing[*]} " == *" prometheus "* ]]; then install_prometheus; fi
  apt_install "${missing[@]}"
}

# need_version NAME LEAST COMMAND...: fails unless the first number that the
# command prints is at least LEAST. Debian 12 has no package of these versions.
need_version() {
  local found
  found=$("${@:3}" 2>/dev/null | grep -oEm1 '[0-9]+(\.[0-9]+)*') ||
    die "needs $1 $2 or later, and finds no $3 on PATH"
  printf '%s\n' "$2" "$found" | sort -VC || die "needs $1 $2 or later, and $3 is $found"
}

# need_build_packages [PACKAGE...]: what the core library needs, and these too.
need_build_packages() {
  local bazel=(bazel-bootstrap)
  ! type -P bazel >/dev/null || bazel=()
  need_version GCC 16 g++ -dumpfullversion
  # Every build here precompiles GoogleMock's header.
  need_packages "${bazel[@]}" binutils libabsl-dev libc6-dev libelf-dev libgmock-dev \
    libhwloc-dev pkgconf systemtap-sdt-dev "$@"
}

# The same, with what weftd and weftctl need.
need_daemon_packages() {
  need_build_packages \
    bpftool \
    clang-22 \
    libbpf-dev \
    libdw-dev \
    libprotozero-dev \
    libseccomp-dev \
    nlohmann-json3-dev \
    prometheus-cpp-dev \
    zlib1g-dev \
    "$@"
}

# The same, with what is needed to compile every test.
need_test_packages() {
  need_daemon_packages \
    default-jdk-headless \
    libboost-dev \
    libc-ares-dev \
    libgtest-dev \
    libmnl-dev \
    libssl-dev \
    liburing-dev \
    libxdp-dev \
    relacy-dev \
    "$@"
}

# need_conda PROGRAM SPEC: puts PROGRAM first on PATH, from conda-forge's SPEC.
need_conda() {
  local prefix=$WEFT_CACHE/conda/${2//[^A-Za-z0-9.]/-}
  if [[ ! -x $prefix/bin/$1 ]]; then
    command -v micromamba >/dev/null ||
      die "$1 comes from conda-forge, which needs micromamba on PATH: see" \
        "https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html"
    echo "Installing $2 in $prefix" >&2
    micromamba create -q -y -p "$prefix" --override-channels -c conda-forge "$2" >&2
  fi
  PATH=$prefix/bin:$PATH
}

# Installs what package-lock.json lists, unless that has been done.
need_npm_packages() {
  need_version Node.js 26 node --version
  [[ $WEFT_ROOT/node_modules/.package-lock.json -nt $WEFT_ROOT/package-lock.json ]] ||
    npm --silent --prefix "$WEFT_ROOT" ci --ignore-scripts --no-audit
}

need_go() {
  need_conda go go-nocgo=1.26
}

# Prints the flag that gives Clang the libstdc++ of the GCC on PATH.
gcc_for_clang() {
  echo "--gcc-install-dir=$(realpath "$(dirname "$(gcc -print-libgcc-file-name)")")"
}

# Builds in the configuration $WEFT_CONFIG, if that is set. With its own output
# base, the ordinary build keeps its compiler and outputs.
bazel() {
  [[ -n ${WEFT_CONFIG:-} ]] || {
    command bazel "$@"
    return
  }
  local flags=(--config="$WEFT_CONFIG" --symlink_prefix=/)
  if [[ $WEFT_CONFIG == clang* || $WEFT_CONFIG == fuzz ]]; then
    need_packages clang-22 libclang-rt-22-dev lld-22 llvm-22
    flags+=(--repo_env=BAZEL_CXXOPTS="$(gcc_for_clang)" --linkopt="$(gcc_for_clang)")
  fi
  command bazel --max_idle_secs=60 \
    --output_base="$WEFT_CACHE/$WEFT_CONFIG-$(cksum <<<"$WEFT_ROOT" | cut -d' ' -f1)" \
    "$1" "${flags[@]}" "${@:2}"
}

# bazel_quietly COMMAND ARGUMENT...: Bazel, showing only problems.
bazel_quietly() {
  bazel "$1" --noshow_progress --ui_event_filters=-info "${@:2}"
}
