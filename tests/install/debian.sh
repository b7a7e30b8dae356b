#!/bin/bash
# Usage: tests/install/debian.sh
#
# Builds the packages, installs them in a throw-away overlay of this system, and
# uses them there as an unprivileged user. That takes root, or sudo.
# shellcheck disable=SC2046 # The flags are separate words.
set -euo pipefail
source "$(dirname "$0")/lib.sh"

case ${1:-} in
  "")
    "$WEFT_ROOT/tools/package" packages
    as_root unshare --mount "$sources/debian.sh" overlay "$work/packages" \
      "$(dirname "$(type -P g++)")"
    ;;
  overlay)
    mkdir layers
    mount -t tmpfs none layers
    trap 'umount -l "$work/layers"; rm -rf "$work"' EXIT
    mkdir layers/{upper,work,root}
    root=$work/layers/root
    mount -t overlay -o "lowerdir=/,upperdir=$work/layers/upper,workdir=$work/layers/work" none "$root"
    for directory in dev proc sys; do mount --rbind /$directory "$root/$directory"; done
    # Where the unprivileged user can read them.
    mkdir -p "$root/weft/tests"
    cp -r "$2" "$WEFT_ROOT/tools" "$root/weft"
    cp -r "$sources" "$root/weft/tests"
    chmod -R a+rX "$root/weft"
    inside=(env -i HOME=/nonexistent PATH="$3:/usr/sbin:/usr/bin:/sbin:/bin" chroot)
    "${inside[@]}" "$root" sh -c 'dpkg -i /weft/packages/*.deb' >dpkg.log
    "${inside[@]}" --userspec=nobody:nogroup "$root" /weft/tests/install/debian.sh installed
    "${inside[@]}" "$root" dpkg --purge weft libweft libweft-dev >dpkg.log
    [[ -z $(find layers/upper/usr -name '*weft*') ]] || die "purging leaves files"
    ;;
  installed)
    grep -q '^ExecStart=/usr/bin/weftd ' /lib/systemd/system/weftd.service ||
      die "the unit does not start the packaged weftd"
    g++ -std=c++20 -O2 -c "$sources"/{main,service}.cc $(pkg-config --cflags weft)
    for library in weft weft-shared; do
      g++ main.o service.o $(pkg-config --libs $library)
      check_service "The packaged $library, unprivileged," ./a.out
    done
    ;;
esac
