#!/bin/sh
# A compiler launcher: keep_ptxas_log.sh DIRECTORY COMPILER ARGUMENT...
# Writes what ptxas says of each kernel to DIRECTORY/OBJECT.log, and passes all other messages on.
directory=$1
shift
previous=
for argument in "$@"; do
  [ "$previous" = -o ] && log=$directory/${argument##*/}.log
  previous=$argument
done
"$@" 2>"$log"
status=$?
grep -v -e '^ptxas info' -e 'bytes stack frame' "$log" >&2
exit $status
