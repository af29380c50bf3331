# shellcheck shell=bash
# Installs the servers, clients and linters that the tests use, each into its own folder under $VIRGA_TOOLS.
# To add one, write a recipe and give it a line in install_tools. It builds on localstack/services/install.sh.

pins=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)

install_tools() {
  install_postgres
  install_languages "$VIRGA_TOOLS"
  install_minio
  install_localstack
  ensure "$VIRGA_TOOLS/pgbouncer" from_debian pgbouncer
  ensure "$VIRGA_TOOLS/azurite" from_npm "$pins"/azurite/package{,-lock}.json
  ensure "$VIRGA_TOOLS/prometheus" unpack_debian prometheus
  ensure "$VIRGA_TOOLS/containers" from_conda docker-compose=5.5.1 kustomize=5.8.1
  ensure "$VIRGA_TOOLS/helm" from_conda kubernetes-helm=4.2.0
  ensure "$VIRGA_TOOLS/actionlint" from_conda actionlint=1.7.12
  ensure "$VIRGA_TOOLS/deploy" from_pypi "$pins/deploy.txt"
  ensure "$VIRGA_TOOLS/kafka" from_maven "$pins/kafka/pom.xml"
  ensure "$VIRGA_TOOLS/shellcheck" from_conda shellcheck=0.11.0
  ensure "$VIRGA_TOOLS/kcat" from_debian kcat
  ensure "$VIRGA_TOOLS/strace" from_debian strace
  ensure "$VIRGA_TOOLS/faketime" unpack_debian libfaketime
  ensure "$VIRGA_TOOLS/python" from_pypi "$pins/requirements.txt"
  ensure "$VIRGA_TOOLS/pure-python" from_pypi "$pins/pure-python.txt"
  ensure "$VIRGA_TOOLS/kafka-3" from_maven "$pins/kafka-3/pom.xml"
  ensure "$VIRGA_TOOLS/node" from_npm "$pins"/node/package{,-lock}.json
  ensure "$VIRGA_TOOLS/browser" from_npm "$pins"/browser/package{,-lock}.json
  ensure "$VIRGA_TOOLS/chromium" debian_chromium fonts-inter fonts-dejavu-core
  ensure "$VIRGA_TOOLS/schemas-python" from_pypi "$pins/schemas/requirements.txt"
  ensure "$VIRGA_TOOLS/schemas-node" from_npm "$pins"/schemas/package{,-lock}.json
  ensure "$VIRGA_TOOLS/schemas-java" from_maven "$pins/schemas/pom.xml"
  ensure "$VIRGA_TOOLS/go" from_go "$pins"/../clients/go/go.{mod,sum}
}

# These are big, and only the slow suites use them.
install_long_tools() {
  ensure "$VIRGA_TOOLS/seaweedfs" from_conda seaweedfs=4.18
  local application
  for application in streams debezium mirror-maker spring kafka-3-broker; do
    ensure "$VIRGA_TOOLS/$application" from_maven "$pins/$application/pom.xml"
  done
  ensure "$VIRGA_TOOLS/tables-java" from_maven "$pins/tables/pom.xml"
  ensure "$VIRGA_TOOLS/tables-python" from_pypi "$pins/tables/requirements.txt"
  ensure "$VIRGA_TOOLS/release-1" from_commit 8570598032ce5a6859f72c60881e56b6a9750b9c
  # Beside the usual server, where the user that it runs as can reach them.
  local servers=${VIRGA_TEST_POSTGRES_BIN%/postgres/bin}
  ensure "$servers/postgres-oldest" from_conda postgresql=14.23
  ensure "$servers/postgres-debian" debian_postgres '?name(^postgresql-[0-9]+$)' '?name(^postgresql-client-[0-9]+$)'
}

# A KDC and librdkafka's plug-in for it; and what the feature `gssapi` is built with, which is then in the environment.
install_kerberos() {
  ensure "$VIRGA_TOOLS/kerberos" unpack_debian krb5-kdc krb5-admin-server krb5-user libsasl2-modules-gssapi-mit
  ensure "$VIRGA_TOOLS/gssapi" from_conda krb5=1.21.3 libclang=18.1.8
  BINDGEN_EXTRA_CLANG_ARGS="-isystem $(cc -print-file-name=include)"
  export BINDGEN_EXTRA_CLANG_ARGS LIBCLANG_PATH=$VIRGA_TOOLS/gssapi/lib LIBGSSAPI_PREFIX=$VIRGA_TOOLS/gssapi
}

# A debug build of an earlier Virga, from this repository's history. Only the binary is kept.
from_commit() {
  need git git
  git -C "$pins" cat-file -e "$2^{commit}" || fail "this clone lacks the commit $2; run git fetch --unshallow"
  mkdir -p "$1"/{bin,source}
  git -C "$pins/../.." archive "$2" | tar --extract --directory "$1/source"
  "${CARGO:-cargo}" build --locked --bin virga --manifest-path "$1/source/Cargo.toml" --target-dir "$1/source/target"
  mv "$1/source/target/debug/virga" "$1/bin/"
  rm -rf "$1/source"
}

from_maven() {
  mvn --batch-mode --file "$2" org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies \
    -DincludeScope=runtime -DoutputDirectory="$1/libs"
}

from_pypi() {
  python3 -m venv "$1"
  "$1/bin/pip" install --disable-pip-version-check --requirement "$2"
}

from_npm() {
  mkdir "$1"
  cp "${@:2}" "$1"
  npm ci --prefix "$1" --ignore-scripts --no-audit --no-fund
}

# Fills Go's own caches, so that building a driver later takes only a moment.
from_go() {
  mkdir "$1"
  go build -C "$(dirname "$2")" -trimpath -o /dev/null
}

# Unpacks a program and the libraries it lacks. One that the machine already has is used as it is.
from_debian() {
  local folder=$1 program=$2
  mkdir -p "$folder/bin"
  if type -P "$program"; then
    ln -s "$(type -P "$program")" "$folder/bin/"
    return
  fi

  unpack_debian "$folder" "$program"
  printf '#!/bin/bash\nLD_LIBRARY_PATH=%q exec %q "$@"\n' \
    "$folder/usr/lib/$(uname -m)-linux-gnu" "$folder"/usr/*bin/"$program" >"$folder/bin/$program"
  chmod +x "$folder/bin/$program"
}

# Unlike conda-forge's, Debian's build has JIT.
debian_postgres() {
  local folder=$1 program builds
  unpack_debian "$@"
  builds=("$folder"/usr/lib/postgresql/*/bin)
  mkdir "$folder/bin"
  for program in initdb postgres pg_dump; do
    printf '#!/bin/bash\nLD_LIBRARY_PATH=%q exec %q "$@"\n' \
      "$folder/usr/lib/$(uname -m)-linux-gnu" "${builds[-1]}/$program" >"$folder/bin/$program"
    chmod +x "$folder/bin/$program"
  done
}

# Debian's own launcher and font settings name /usr, so an unpacked Chromium needs others.
debian_chromium() {
  local folder=$1
  mkdir -p "$folder/bin"
  if type -P chromium; then
    ln -s "$(type -P chromium)" "$folder/bin/"
    return
  fi

  unpack_debian "$folder" chromium "${@:2}"
  local libraries
  libraries=$folder/usr/lib/$(uname -m)-linux-gnu
  cat >"$folder/fonts.conf" <<END
<fontconfig>
  <dir>$folder/usr/share/fonts</dir>
  <cachedir>$folder/font-cache</cachedir>
  <alias><family>monospace</family><prefer><family>DejaVu Sans Mono</family></prefer></alias>
</fontconfig>
END
  printf '#!/bin/bash\nFONTCONFIG_FILE=%q LD_LIBRARY_PATH=%q exec %q "$@"\n' \
    "$folder/fonts.conf" "$libraries:$libraries/pulseaudio" "$folder/usr/lib/chromium/chromium" >"$folder/bin/chromium"
  chmod +x "$folder/bin/chromium"
}

unpack_debian() {
  local folder=$1 package
  need apt-get "${*:2}"
  mkdir -p "$folder"/apt/{lists,archives}/partial
  local apt=(apt-get -o "Dir::State::Lists=$folder/apt/lists" -o "Dir::Cache=$folder/apt" -o Debug::NoLocking=1)
  "${apt[@]}" update
  "${apt[@]}" install --yes --reinstall --download-only --no-install-recommends "${@:2}"
  for package in "$folder"/apt/archives/*.deb; do dpkg --extract "$package" "$folder"; done
  rm -rf "$folder/apt"
}
