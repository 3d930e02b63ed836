#!/bin/sh
# A line of JSON is an event, any other line is a log message, and exit 0 completes the mission.
set -e
echo '{"type":"phase-start","data":{"phase":"measure"}}'
du -sk -- *
echo '{"type":"phase-complete","data":{"phase":"measure","success":true}}'
