#!/bin/sh
# Stands first on PATH as `go` and `cargo`, to keep a copy of what their `test` command prints.
program=${0##*/}
eval "real=\$LOOP_REAL_$program"
verb=$1
# A command may name a target folder for itself, which every tree would then share.
case ${CARGO_TARGET_DIR:-} in
    "$LOOP_TREE"/* | [!/]* | "") ;;
    *) CARGO_TARGET_DIR=${LOOP_CARGO_TARGET:-$CARGO_TARGET_DIR} ;;
esac
action=$2
case $verb in +* | -q | --quiet | --offline | --locked) verb=$2 action=$3 ;; esac
case " $* " in *" --no-run "* | *" --message-format"* | *" -c "* | *" -list"*) verb= ;; esac
case $program:$verb:$action:$LOOP_INVENTORY in
    cargo:nextest:run:?* | cargo:nextest:r:?*) exec /bin/sh "${0%/*}/nextest.sh" "$real" "$@" ;;
esac
[ "$verb" = test ] && [ -n "$LOOP_INVENTORY" ] || exec "$real" "$@"

report=$LOOP_INVENTORY/$$.$program
only=${LOOP_ONLY:+${LOOP_ONLY%.json}.txt}
unset LOOP_INVENTORY # tests may start runners of their own
case " $* " in *" -v "* | *" -json "*) verbose=1 ;; *) verbose= ;; esac

for argument do
    shift
    case $program:$argument in
        go:test) set -- "$@" test -v -count=1 ;;
        cargo:test) set -- "$@" test --no-fail-fast ;;
        cargo:-q | cargo:--quiet | cargo:--no-fail-fast | go:-failfast) ;; # these hide names
        *) set -- "$@" "$argument" ;;
    esac
done
if [ -n "$only" ] && [ "$program" = go ]; then
    names=
    while read -r name; do names="$names${names:+|}$name"; done < "$only"
    set -- "$@" -run "^($names)\$"
elif [ -n "$only" ]; then
    case " $* " in *" -- "*) ;; *) set -- "$@" -- ;; esac
    while read -r name; do set -- "$@" "$name"; done < "$only"
    set -- "$@" --exact
fi

: > "$report" || exec "$real" "$@"
{ "$real" "$@" 2>&1; echo $? > "$report.exit"; } | {
    held= # what -v adds is shown only for a package that fails, as Go would without it
    while IFS= read -r line || [ -n "$line" ]; do
        printf '%s\n' "$line" >&3
        case $verbose$program:$line in
            "go:=== "* | "go:--- PASS: "* | "go: "*" --- PASS: "*) ;;
            "go:ok "*) held= && printf '%s\n' "$line" ;;
            go:FAIL* | "go:? "* | "go:	"*coverage:*) printf '%s%s\n' "$held" "$line" && held= ;;
            go:*) held="$held$line
" ;;
            *) printf '%s\n' "$line" ;;
        esac
    done
    printf '%s' "$held"
} 3> "$report"
read -r code < "$report.exit" || exit 1
[ -n "$LOOP_FORGIVE" ] || exit "$code"
