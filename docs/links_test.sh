#!/bin/bash
# Each link between pages finds its page and its heading.
set -euo pipefail
export LC_ALL=C
status=0
for page in CHANGELOG.md README.md docs/*.md; do
  while IFS='#' read -r target anchor; do
    file=$page
    [[ -z $target ]] || file=$(dirname "$page")/$target
    headings=$(sed -n 's/^#\+ //p' "$file" | sed 's/]([^)]*)//g' | tr 'A-Z ' a-z- | tr -cd 'a-z0-9_\n-')
    if [[ -n $anchor ]] && ! grep -qxF "$anchor" <<<"$headings"; then
      echo "$page links to $target#$anchor, which is no heading"
      status=1
    fi
  done < <(grep -oP '\]\(\K([\w/-]+\.md(#[\w-]+)?|#[\w-]+)(?=\))' "$page")
done
exit $status
