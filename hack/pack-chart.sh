#!/bin/sh
# Packs what git tracks of the chart into a directory, as helm package would, and prints the file's path.
set -eu
out=$(cd "$1" && pwd)
cd "$(dirname "$0")/../deploy/chart"
packed=$out/switchyard-$(sed -n 's/^version: //p' Chart.yaml).tgz
stage=$(mktemp -d)
trap 'rm -r "$stage"' EXIT
mkdir "$stage/switchyard"
files=$(git ls-files)
tar -cf "$stage/chart.tar" $files
tar -xf "$stage/chart.tar" -C "$stage/switchyard"
tar -czf "$packed" -C "$stage" switchyard
echo "$packed"
