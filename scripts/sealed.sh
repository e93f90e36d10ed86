#!/usr/bin/env bash
# Runs a command with no way out to any network, and with a Podman that shares nothing with the machine's.
set -euo pipefail

if [ "${1:-}" != --inside ]; then
  storage=$(mktemp -d /var/tmp/launchway-sealed.XXXXXX)
  trap 'rm -rf "$storage"' EXIT
  unshare --net --mount --propagation private bash "$0" --inside "$storage" "$@"
  exit
fi

storage=$2
shift 2
ip link set lo up
mkdir -p /var/lib/containers
mount --bind "$storage" /var/lib/containers
for folder in /run/containers /run/libpod /run/netns /run/runc /etc/containers/networks /dev/shm; do
  mkdir -p "$folder"
  mount -t tmpfs tmpfs "$folder"
done

trap 'podman rm --all --force --time 0 >/dev/null 2>&1' EXIT
# Nor may an engine be reached over a socket.
DOCKER_HOST="unix://$storage/no-docker.sock" env -u CONTAINER_HOST -u CONTAINER_CONNECTION "$@"
