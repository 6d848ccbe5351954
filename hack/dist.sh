#!/bin/sh
# Packs a release into dist/. Run it through make dist, which sets VERSION and LDFLAGS.
set -eu
# It builds as go install does.
export GOWORK=off
programs="./services/... ./cmd/..."
name=switchyard-${VERSION:-devel}-$(go env GOOS)-$(go env GOARCH)
stage=dist/$name

chart=deploy/chart/Chart.yaml
if echo "$VERSION" | grep -qE '^v[0-9]+\.[0-9]+\.[0-9]+$' && ! grep -qxF "appVersion: $VERSION" $chart; then
	echo "The manifests ask for other images than $VERSION: change version and appVersion in $chart, and run make generate" >&2
	exit 1
fi

rm -rf "$stage"
mkdir -p "$stage"
go build -ldflags "$LDFLAGS" -o "$stage/bin/" $programs
ln -s switchyard "$stage/bin/kubectl-switchyard"

# Only what git tracks is packed, so that no credential can slip in.
files=$(git ls-files LICENSE README.md CHANGELOG.md CONTRIBUTING.md docs deploy examples ':!deploy/compose' ':!examples/go.*')
tar -cf "$stage.tar" $files
tar -xf "$stage.tar" -C "$stage"
rm "$stage.tar"

# The licences of what is compiled in ask to be passed on with it.
modules=$(go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}' $programs)
printf 'go %s\n%s\n' "$(go env GOROOT)" "$modules" | sort -u | while read -r module dir; do
	[ -n "$module" ] || continue
	notices=$(cd "$dir" && find . -type f \( -iname 'licen[cs]e*' -o -iname 'notice*' -o -iname 'copying*' -o -name PATENTS \) \
		! -name '*.go' ! -path '*/testdata/*' ! -path './src/cmd/*')
	if [ -z "$notices" ]; then
		echo "Found no licence of $module in $dir" >&2
		exit 1
	fi
	echo "$notices" | while read -r file; do
		mkdir -p "$(dirname "$stage/licenses/$module/$file")"
		cat "$dir/$file" >"$stage/licenses/$module/$file"
	done
done

packed=$(hack/pack-chart.sh dist)

cd dist
tar -czf "$name.tar.gz" "$name"
rm -r "$name"
if command -v sha256sum >/dev/null; then sha256sum "$name.tar.gz"; else shasum -a 256 "$name.tar.gz"; fi >"$name.tar.gz.sha256"
echo "Packed dist/$name.tar.gz and dist/${packed##*/}"
