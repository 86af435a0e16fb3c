#!/bin/sh
# Usage, as root: debian.sh ARCHIVE FOLDER RELEASE...
# Runs the README's two commands on the archive's sources, in a bare root of each Debian release.
# FOLDER keeps each release's bare root and the packages that it downloaded, and the log of the latest run.
set -eu

archive=$(realpath "$1")
mkdir -p "$2"
folder=$(realpath "$2")
shift 2
[ "$(id -u)" = 0 ] || { echo "debootstrap and chroot need root." >&2 && exit 1; }

# Usage: inside ROOT COMMAND. The mounts are private, and end with the command.
inside() {
    # shellcheck disable=SC2016
    unshare --mount sh -ec 'mount -t proc proc "$0/proc"; mount --rbind /dev "$0/dev"
        mount --bind "$0.packages" "$0/var/cache/apt/archives"
        exec chroot "$0" env -i HOME=/root PATH=/usr/sbin:/usr/bin sh -ec "$1"' "$1" "$2"
}

try_release() {
    root=$folder/$1
    if [ ! -d "$root.bare" ]; then
        rm -rf --one-file-system "$root"
        debootstrap --variant=minbase "$1" "$root" ${DEBIAN_MIRROR:+"$DEBIAN_MIRROR"} || return
        mv "$root" "$root.bare"
    fi
    rm -rf --one-file-system "$root" && cp -a "$root.bare" "$root" && cp -L /etc/resolv.conf "$root/etc/" &&
        mkdir -p "$root.packages/partial" "$root/root/winnow" &&
        tar --extract --file "$archive" --strip-components 1 --directory "$root/root/winnow" &&
        inside "$root" 'apt-get update -qq; apt-get install -y -qq --no-install-recommends make git
            cd /root/winnow; make setup demo; make setup test'
}

status=0
for release; do
    log=$folder/$release.log
    if try_release "$release" >"$log" 2>&1 </dev/null; then
        echo "check-debian: the README's commands pass on $release"
    else
        tail -n 40 "$log"
        echo "check-debian: the README's commands fail on $release; see $log"
        status=1
    fi
done
exit $status
