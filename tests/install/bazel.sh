#!/bin/bash
# Usage: tests/install/bazel.sh
#
# Builds the manual's Bazel workspace and module. Each takes Weft from a
# repository that holds this checkout's files as they are now.
set -euo pipefail
source "$(dirname "$0")/lib.sh"

git init -q weft
git -C "$WEFT_ROOT" ls-files -z --cached --others --exclude-standard |
  tar -C "$WEFT_ROOT" --null --ignore-failed-read -T - -c | tar -C weft -x
git -C weft add -A
git -C weft -c user.name=test -c user.email=test@localhost commit -qm Snapshot
commit=$(git -C weft rev-parse HEAD)
readonly stand_ins=$work/weft/tools/bazel/stand_ins

# project NAME FILE N: enters a new project, whose FILE is the manual's Nth block.
project() {
  mkdir "$work/$1" && cd "$work/$1"
  cp "$sources"/{main,service}.cc .
  snippet docs/install.md starlark "$3" |
    sed "s|<Weft's URL>|file://$work/weft|; s|<a commit>|$commit|" >"$2"
  snippet docs/install.md starlark 3 >BUILD.bazel
  snippet docs/install.md text >.bazelrc
}

# build_and_check NAME BAZEL_ARGUMENT...
build_and_check() {
  bazel --batch --output_base="$PWD.out" build --noshow_progress "${@:2}" //:service
  check_service "$1" bazel-bin/service
  check_build_id bazel-bin/service
  chmod -R u+w "$PWD.out"
}

# A user's Bazel downloads what these stand in for.
offline=()
for name in remote_coverage_tools rules_cc rules_java; do
  offline+=("--override_repository=$name=$stand_ins/$name")
done

project old WORKSPACE 2
cp "$sources/io_app.cc" .
echo 'cc_binary(name = "io_app", srcs = ["io_app.cc"],
  deps = ["@weft//:" + name for name in ["dns", "file", "tls", "weft", "xdp"]])' >>BUILD.bazel
build_and_check "A workspace on Debian's Bazel" --nosandbox_debug "${offline[@]}" //:io_app
check_io_app bazel-bin/io_app

need_conda bazel bazel=7.7.1
JAVA_HOME=$(dirname "$(type -P bazel)")/../lib/jvm
export JAVA_HOME
project new WORKSPACE 2
build_and_check "A workspace on Bazel 7.7.1" --noenable_bzlmod "${offline[@]}" \
  --override_repository=rules_java_builtin="$stand_ins/rules_java"

project module MODULE.bazel 1
offline=()
for name in apple_support buildozer platforms protobuf rules_cc rules_java rules_license \
  rules_proto rules_python zlib; do
  module=$work/modules/$name
  mkdir -p "$module"
  [[ ! -d $stand_ins/$name ]] || cp -r "$stand_ins/$name"/* "$module"
  echo "module(name = '$name')" >>"$module/MODULE.bazel"
  offline+=("--override_module=$name=$module")
done
# Bazel carries this one, but not as a module.
cp -r "$work"/new.out/install/platforms/* "$work/modules/platforms"
cat >>"$work/modules/platforms/MODULE.bazel" <<'EOF'
use_repo(use_extension("//host:extension.bzl", "host_platform"), "host_platform")
EOF
build_and_check "A module on Bazel 7.7.1" --noenable_workspace --lockfile_mode=off "${offline[@]}"
