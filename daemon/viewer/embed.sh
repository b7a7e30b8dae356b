#!/bin/bash
# Usage: embed.sh HTML CSS MODULE...
#
# Prints the page, up to where its data goes, as a C++ literal. A page that is
# opened from a file cannot import modules, so they are joined into one, in the
# order given. Their top-level names must therefore differ.
set -euo pipefail
printf 'R"page('
sed '/<\/body>/,$d' "$1" | sed -e "/<style>/r $2"
echo '<script type="module">'
sed -e '/^import .*;$/d' -e '/^import {$/,/;$/d' -e 's/^export //' "${@:3}"
echo '</script>'
echo ')page"'
