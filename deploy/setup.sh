#!/usr/bin/env bash
# Lists and installs the missing dependencies on Debian or Ubuntu.
#
#   deploy/setup.sh [run] [build] [test] [peer]     (default: build, which includes run)
set -euo pipefail
cd "$(dirname "$0")/.."

run=(libvulkan1 mesa-vulkan-drivers libx11-6 libx11-xcb1 libxcursor1 libxi6 libxkbcommon-x11-0 libwayland-client0 libudev1)
packages=()
needs_rust=false
for purpose in "${@:-build}"; do
    case $purpose in
    run) packages+=("${run[@]}") ;;
    build) packages+=("${run[@]}" make g++ curl ca-certificates) needs_rust=true ;;
    test) packages+=(xserver-xorg-core xserver-xorg-video-dummy x11-xserver-utils xvfb vulkan-validationlayers xdotool liblo-tools openbox weston dbus-daemon shellcheck cppcheck chromium chromium-driver curl iproute2 openssl systemd ansible-lint python3-venv) ;;
    peer) packages+=(xserver-xorg-core xserver-xorg-video-dummy x11-xserver-utils iproute2 nftables openssh-server chromium chromium-driver assimp-utils time gnuplot-nox unzip sweethome3d-furniture g++ libopenscenegraph-dev libmeshoptimizer-dev libegl-dev libegl-mesa0 libgl1-mesa-dri python3-venv) ;;
    *) echo "setup: '$purpose' is not run, build, test or peer" >&2 && exit 2 ;;
    esac
done

if command -v dpkg-query >/dev/null; then
    missing=()
    for package in "${packages[@]}"; do
        status=$(dpkg-query --show --showformat '${db:Status-Status}\n' "$package" 2>/dev/null || true)
        grep -qx installed <<<"$status" || missing+=("$package")
    done
    if ((${#missing[@]})); then
        echo "setup: installing with apt-get: ${missing[*]}"
        as_root=()
        ((EUID == 0)) || as_root=(sudo)
        "${as_root[@]}" apt-get update -qq
        "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
    fi
else
    echo "setup: dpkg-query is missing; install the equivalents of these packages: ${packages[*]}"
fi

$needs_rust || exit 0
PATH=$PATH:$HOME/.cargo/bin
required_version=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
if ! command -v cargo >/dev/null; then
    echo "setup: installing Rust in $HOME/.cargo with rustup, since Debian's own is older than $required_version"
    curl --proto '=https' --tlsv1.2 -sSf https://sh.rustup.rs | sh -s -- -y --no-modify-path
fi
installed_version=$(cargo --version | cut -d' ' -f2)
if ! printf '%s\n' "$required_version" "$installed_version" | sort --version-sort --check=quiet; then
    echo "setup: Rust $installed_version is older than $required_version. Run 'rustup update', or remove Debian's cargo and run this again." >&2
    exit 1
fi
