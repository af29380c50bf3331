# shellcheck shell=bash
# Installs the servers that agents run on, each into its own folder under $VIRGA_TOOLS.

install_postgres() {
  own_folder "$VIRGA_TOOLS"

  # Under root, PostgreSQL runs as nobody, who cannot see into a private home folder.
  local shared=$VIRGA_TOOLS
  if ((EUID == 0)) && ! setpriv --reuid nobody --regid "$(id -g nobody)" --clear-groups test -x "$shared"; then
    shared=/var/tmp/virga-tools-0
    own_folder "$shared"
  fi
  ensure "$shared/postgres" from_conda postgresql=18.6
  export VIRGA_TEST_POSTGRES_BIN=$shared/postgres/bin
}

install_minio() {
  own_folder "$VIRGA_TOOLS"
  ensure "$VIRGA_TOOLS/minio" from_conda minio-server=2025.01.20.14.49.07
}

install_localstack() {
  own_folder "$VIRGA_TOOLS"
  ensure "$VIRGA_TOOLS/localstack" with_own_python python=3.13 \
    "$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)/localstack.txt"
}

# A further pin for everything that a recipe makes, by the recipe's name.
declare -gA made_with=()

# ensure FOLDER RECIPE PIN...: runs the recipe in an empty FOLDER, unless it has already run there with these pins.
# A pin that names a file stands for its content.
ensure() (
  local folder=$1 recipe=$2 pin wanted
  shift 2
  wanted=$(for pin in "$recipe" "$@" ${made_with[$recipe]-}; do
    if [[ $pin == /* ]]; then cat "$pin"; else echo "$pin"; fi
  done | sha256sum)

  umask 022
  exec 9>"$folder.lock"
  flock 9
  [[ -f $folder/.pins && $(<"$folder/.pins") == "$wanted" ]] && return

  echo "Installing $folder" >&2
  rm -rf "$folder"
  "$recipe" "$folder" "$@" >"$folder.log" 2>&1 9>&- &
  if ! wait $!; then
    tail -n 30 "$folder.log" >&2
    fail "could not install $folder; see $folder.log"
  fi
  echo "$wanted" >"$folder/.pins"
)

from_conda() {
  local conda
  conda=$(type -P micromamba || type -P mamba || type -P conda) ||
    fail "install micromamba first, or mamba or conda; see https://mamba.readthedocs.io"
  "$conda" create --yes --quiet --override-channels --channel conda-forge --prefix "$@"
}

with_own_python() {
  from_conda "$1" "$2" pip
  "$1/bin/python" -m pip install --disable-pip-version-check --no-compile --requirement "$3"
}

# Programs are run from this folder, so it must not be one that another user made.
own_folder() {
  (umask 022 && mkdir -p "$1")
  [[ -O $1 ]] || fail "$1 belongs to another user; set VIRGA_TOOLS to a folder of your own"
}

need() {
  type -P "$1" >/dev/null || fail "$1 is missing; install $2 first"
}

fail() {
  echo "error: $*" >&2
  exit 1
}
