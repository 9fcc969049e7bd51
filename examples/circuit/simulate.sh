#!/bin/sh
# Simulate the netlist that krigo has filled in, and print its measurements as one line of JSON.
set -e
ngspice -b filter.cir > ngspice.log
awk '$2 == "=" { found[$1] = $3 }
     END { printf "{\"leak\": %s, \"ripple\": %s}\n", found["leak"], found["ripple"] }' ngspice.log
