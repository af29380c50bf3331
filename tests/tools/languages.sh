# shellcheck shell=bash
# Makes sure of the languages that the tests' clients are written in. It builds on localstack/services/install.sh.

# install_languages FOLDER: uses the machine's own where they are new enough. It fetches the others into FOLDER, in the
# versions that the suite is known to pass with, and puts them on this shell's PATH.
install_languages() {
  local tools=$1
  if ! { at_least 'version "' 17 java -version && at_least 'javac ' 17 javac -version; }; then
    fetch_language "$tools/own-jdk" "java javac keytool" openjdk=17
    export JAVA_HOME=$tools/own-jdk/lib/jvm
  fi
  # Its package would bring a second JDK.
  at_least 'Apache Maven ' 3.6.3 mvn --version || fetch_language "$tools/own-maven" mvn --no-deps maven=3.9
  if ! at_least ' go' 1.26 env GOTOOLCHAIN=local go version; then
    # The usual package wants conda's own C compiler, and no driver has any C.
    fetch_language "$tools/own-go" "go gofmt" go-nocgo=1.26
    unset GOROOT
    export CGO_ENABLED=0
  fi
  if ! { at_least v 20.6 node --version && type -P npm >/dev/null; }; then
    fetch_language "$tools/own-node" "node npm" nodejs=20
  fi
  # Debian's Python cannot make virtual environments without a further package, which has ensurepip.
  if ! at_least 'Python ' 3.11 python3 -c 'import ensurepip, sys, venv; print("Python", sys.version)'; then
    local python=python=3.11
    fetch_language "$tools/own-python" python3 "$python"
    # A virtual environment only links to its Python, so one that another Python made must be made again.
    # shellcheck disable=SC2034,SC2154
    made_with[from_pypi]=$python
  fi
}

# at_least PREFIX VERSION COMMAND...: whether the command works, and after the prefix prints that version or a later one.
at_least() {
  local printed
  printed=$("${@:3}" 2>&1) &&
    [[ $printed =~ "$1"([0-9]+(\.[0-9]+)*) ]] &&
    printf '%s\n' "$2" "${BASH_REMATCH[1]}" | sort --check=quiet --version-sort
}

# fetch_language FOLDER PROGRAMS PACKAGE...
fetch_language() {
  ensure "$1" only_programs "${@:2}"
  PATH=$1/programs:$PATH
}

# A conda environment's bin also holds the programs of its libraries, such as openssl, which must not hide the machine's.
only_programs() {
  local folder=$1 program
  from_conda "$folder" "${@:3}"
  mkdir "$folder/programs"
  for program in $2; do
    ln -s "$(realpath --canonicalize-existing "$folder/bin/$program")" "$folder/programs/$program"
  done
}
