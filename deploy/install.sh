#!/usr/bin/env bash
# Installs the built binary, ./cave.toml, ./cave.key and the systemd unit, and starts the named nodes
# now and at every boot. A config or key that is already in /etc/cave is kept.
#
#   deploy/install.sh [NODE...]
set -euo pipefail
project=$(cd "$(dirname "$0")/.." && pwd)
((EUID == 0)) || exec sudo "$0" "$@"

install -v -D -m 644 "$project/deploy/cave-gamepad.rules" /etc/udev/rules.d/70-cave-gamepad.rules
"$project/deploy/debian/postinst"
install -v "$project/target/release/cave" /usr/local/bin/cave
install -v -m 644 "$project/deploy/cave@.service" /etc/systemd/system/
install -v -D -m 644 "$project/deploy/cave.rules" /etc/polkit-1/rules.d/50-cave.rules
for entry in cave.toml:664 cave.key:640; do
    file=${entry%:*}
    if [[ -e /etc/cave/$file ]]; then
        echo "install: keeping /etc/cave/$file"
    elif [[ -e $file ]]; then
        install -v -o cave -g cave -m "${entry#*:}" "$file" /etc/cave/
    fi
done
/usr/local/bin/cave check --config /etc/cave/cave.toml

for node in "$@"; do
    unit=$(systemd-escape --template cave@.service "$node")
    systemctl daemon-reload
    systemctl enable "$unit"
    systemctl restart "$unit"
done
