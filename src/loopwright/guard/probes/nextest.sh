#!/bin/sh
# Runs `cargo nextest run`, given as its arguments, and keeps the events that it can print as JSON.
# They come on stdout, and what a person reads comes on stderr, so the project's config stays whole.
[ -z "$NEXTEST_MESSAGE_FORMAT" ] || exec "$@"
report=$LOOP_INVENTORY/$$.nextest
: > "$report" || exec "$@"
unset LOOP_INVENTORY # tests may start runners of their own

# A second filter would widen the user's, and a name that is not a plain path would need quoting.
filter=
if [ -n "$LOOP_ONLY" ]; then
    while read -r name; do
        case $name in *[!A-Za-z0-9_:]*) filter= && break ;; esac
        filter="$filter${filter:+ | }test(=$name)"
    done < "${LOOP_ONLY%.json}.txt"
fi
case " $* " in *" -E"* | *" --filterset"* | *" --filter-expr"*) filter= ;; esac
# Which tests run before a failure stops the rest is a matter of chance.
go_on=--no-fail-fast
case " $* " in *" --max-fail"*) go_on= ;; esac

previous=
for argument do
    shift
    case $previous:$argument in
        nextest:run | nextest:r) set -- "$@" run $go_on ${filter:+-E "$filter"} ;;
        *:--fail-fast | *:--ff | *:--no-fail-fast | *:--nff) ;;
        *) set -- "$@" "$argument" ;;
    esac
    previous=$argument
done

export NEXTEST_EXPERIMENTAL_LIBTEST_JSON=1 NEXTEST_MESSAGE_FORMAT=libtest-json
{ "$@"; echo $? > "$report.exit"; } | while IFS= read -r line || [ -n "$line" ]; do
    case $line in
        '{"type":"suite",'* | '{"type":"test",'* | '"}') printf '%s\n' "$line" >&3 ;;
        *) printf '%s\n' "$line" ;;
    esac
done 3> "$report"
read -r code < "$report.exit" || exit 1
# 100 means that tests failed, and nothing else did.
[ -n "$LOOP_FORGIVE" ] && [ "$code" = 100 ] || exit "$code"
