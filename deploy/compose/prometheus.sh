#!/bin/sh
# READ_KEY is a list, such as "old,new", while a key is rotated. A scrape must send only one of them.
set -eu
printf '%s\n' "$READ_KEY" | tr , '\n' | grep '[^ ]' | head -n 1 >/dev/shm/read_key
exec prometheus "$@"
