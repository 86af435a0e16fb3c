#!/bin/sh
# Usage: sysroot.sh ARCHITECTURE FOLDER PACKAGE...
# Unpacks Debian's packages for another CPU, and all that they need, into a folder. apt keeps its lists and
# downloads there too, so the system's packages and architectures stay as they are.
set -eu

architecture=$1
mkdir -p "$2/apt/lists/partial" "$2/apt/archives/partial"
root=$(cd "$2" && pwd)
shift 2
: >"$root/apt/status"

private_apt() {
    apt-get -qq -o APT::Architecture="$architecture" -o APT::Architectures="$architecture" \
        -o Dir::State="$root/apt" -o Dir::State::status="$root/apt/status" -o Dir::Cache="$root/apt" \
        -o Debug::NoLocking=true -o APT::Sandbox::User="$(id -un)" -o Acquire::Languages=none "$@"
}

private_apt update
private_apt install --yes --download-only --no-install-recommends "$@"
for package in "$root"/apt/archives/*.deb; do
    dpkg-deb --extract "$package" "$root"
done
rm -rf "$root/apt"

# An absolute link would lead out of the folder.
find "$root" -type l -lname '/*' | while read -r link; do
    ln -sfn "$root$(readlink "$link")" "$link"
done
