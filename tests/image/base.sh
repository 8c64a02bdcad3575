#!/bin/sh
# Makes a base image, named $1, of Debian and its Python, for machines that reach no image registry.
set -eu
root=$(mktemp -d)
trap 'rm -rf --one-file-system "$root"' EXIT
chmod 755 "$root"
debootstrap --variant=minbase --include=python3,python3-venv,ca-certificates bookworm "$root" >/dev/null
rm "$root"/var/cache/apt/archives/*.deb

container=$(buildah from scratch)
buildah add --quiet "$container" "$root" /
buildah config --env PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin "$container"
if [ -n "${PIP_CERT:-}" ]; then # so that pip trusts inside what it trusts outside
    buildah add --quiet "$container" "$PIP_CERT" /etc/pip-ca.pem
    buildah config --env PIP_CERT=/etc/pip-ca.pem "$container"
fi
buildah commit --quiet --rm --format docker "$container" "$1"
