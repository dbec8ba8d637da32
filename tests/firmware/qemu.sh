#!/usr/bin/env bash
# usage: qemu.sh FIRMWARE [WORD]
# Runs firmware on the board for its target, and exits as the firmware does. WORD ends its command line.
set -euo pipefail

case $1 in
*thumbv6m-none-eabi/*) board=(-machine microbit) ;;
# QEMU warns of a network card with nothing behind it, so this one gets a network that leads nowhere.
*thumbv8m.main-none-eabi/*) board=(-machine mps2-an505 -nic "user,restrict=on") ;;
*) echo "qemu.sh: no board for $1; build for thumbv6m-none-eabi or thumbv8m.main-none-eabi" >&2 && exit 2 ;;
esac

# With -icount, time is counted in instructions: every run is the same, and an interrupt can fall between any two.
exec qemu-system-arm "${board[@]}" -nodefaults -display none -icount shift=6,sleep=off \
    -semihosting-config enable=on,target=native -kernel "$1" -append "${2:-}"
