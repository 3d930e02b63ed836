#!/bin/sh
# A command agent that counts to 12 from its last checkpoint, and says which attempt did each step.
read -r header
field() { value=${header##*\""$1"\":}; echo "${value%%[!0-9]*}"; }
attempt=$(field attempt)
n=$(field checkpoint)
while [ "${n:=0}" -lt 12 ]; do
  n=$((n + 1))
  echo "{\"type\":\"step\",\"data\":{\"n\":$n,\"attempt\":$attempt}}"
  [ $((n % 3)) -ne 0 ] || { echo "{\"type\":\"checkpoint-created\",\"data\":{\"state\":$n}}"; sleep 0.1; }
done
