# shellcheck shell=sh
# Read by the shell of each confined command, inside the sandbox, where a link that an agent has put
# into a cache leads nowhere. It must suit sh, bash and zsh. package_managers.py sets the variables.
unset BASH_ENV ZDOTDIR

# shellcheck disable=SC1090
[ -z "${PERPETUUM_ADDRESSES:-}" ] || . "$PERPETUUM_ADDRESSES"

# perpetuum_link FILE LINK
perpetuum_link() {
    [ -e "$2" ] || { mkdir -p "${2%/*}" && ln -sfn "$1" "$2"; } 2>/dev/null || :
}

# Cargo takes the user's settings only from the folder that also holds its downloads.
perpetuum_link "$PERPETUUM_TOOL_SETTINGS/cargo.toml" "$XDG_CACHE_HOME/cargo/config.toml"

# Playwright finds the user's browsers, and can still download others beside them.
if [ -n "${PERPETUUM_BROWSERS:-}" ]; then
    for perpetuum_each in "$PERPETUUM_BROWSERS"/*; do
        perpetuum_link "$perpetuum_each" "$XDG_CACHE_HOME/ms-playwright/${perpetuum_each##*/}"
    done
fi

# Maven ignores HTTPS_PROXY, which is http://[USER:PASSWORD@]HOST:PORT and another for each command. Its
# settings take the port from no variable, so each command gets a copy, in a /dev/shm of its own.
perpetuum_maven() {
    set -- "${HTTPS_PROXY#*://}" :
    case $1 in *@*) set -- "${1##*@}" "${1%@*}" ;; esac
    # The runtime's user name ends in a label, which it does not check.
    export PERPETUUM_PROXY_HOST="${1%:*}" PERPETUUM_PROXY_USER="${2%%[.:]*}" PERPETUUM_PROXY_PASSWORD="${2#*:}"
    set -- "${1##*:}" /dev/shm/maven
    [ -w /dev/shm ] || set -- "$1" "$TMPDIR/maven-$1"
    export MAVEN_OPTS="-Duser.home=$2 -Djava.io.tmpdir=$TMPDIR ${MAVEN_OPTS:-}"
    mkdir -p "$2/.m2" && sed "s/PERPETUUM_PROXY_PORT/${1%/}/" "$PERPETUUM_TOOL_SETTINGS/maven.xml" >"$2/.m2/settings.xml"
}
if [ -n "${HTTPS_PROXY:-}" ] && { [ -n "${JAVA_HOME:-}" ] || command -v java >/dev/null; }; then
    perpetuum_maven || :
fi

unset -f perpetuum_link perpetuum_maven
unset perpetuum_each
