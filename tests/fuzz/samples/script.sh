#!/bin/sh
set -eu # stop early
A=1 B="two $A" pytest -q -k 'not slow' --deselect="a b" tests/ 2>&1 | tee "$(mktemp)" || true
if ! [[ -n $CI && -e x ]]; then (cd web && npm test -- --grep $'a\n') & fi
for f in `ls` <(echo a) ${X:-y}; do go test -run "$f" \
  ./... >> log; done
case $1 in a|b) cargo test;; *) exit $((1 + 2));; esac
check() { list=(a "b c"); cat <<-END
	make lint $(date)
END
}
