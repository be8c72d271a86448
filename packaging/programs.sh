# shellcheck shell=sh
# The programs that tests need and Debian lacks. They come from conda-forge, once for all checkouts.
# Source it after prerequisites.sh.

# LINK:PROGRAM:PACKAGE. Tests find each by its link, so the newest tmux does not hide the machine's own.
PROGRAMS='
    actionlint:actionlint:actionlint>=1.7
    git-newest:git:git>=2.46
    gitea:gitea:gitea>=1.25
    ntfy:ntfy:ntfy>=2.21
    tmux-newest:tmux:tmux>=3.6a
    toolchain-go:go:go-nocgo>=1.24
    toolchain-maven:mvn:maven>=3.9
    toolchain-rust:cargo:rust>=1.80
    toolchain-uv:uv:uv>=0.8
    toolchain-postgres:postgres:postgresql>=15
'

RUNTIME=@anthropic-ai/sandbox-runtime@0.0.84  # as in perpetuum/sandbox/programs.py
NODE_TOOLS='pnpm@11 turbo@2'
OPENCODE=opencode-ai@1.19.5  # as in perpetuum/agents/clients/opencode

programs=${XDG_CACHE_HOME:-$HOME/.cache}/perpetuum-test-programs

# find_programs INSTALL: sets $lacking. If INSTALL is `true`, it first tries to get each.
find_programs() {
    mkdir -p "$programs/bin" "$programs/on-path"
    lacking=
    for each in $PROGRAMS; do
        is_linked "${each%%:*}" || ($1 && install_program "$each") || lacking="$lacking ${each##*:}"
    done
    is_linked srt || ($1 && install_runtime) || lacking="$lacking $RUNTIME"
    is_linked toolchain-pnpm || ($1 && install_node_tools) || lacking="$lacking $NODE_TOOLS"
    is_linked "$OPENCODE" || ($1 && install_opencode) || lacking="$lacking $OPENCODE"
    [ -s "$programs/bin/api.github.com.json" ] || ($1 && install_description) || lacking="$lacking @octokit/openapi"
}

is_linked() { have "$1" || [ -x "$programs/bin/$1" ]; }

# Adds the sandbox runtime to PATH. The other links stay off it: the sandbox mounts
# all that PATH leads to, and bubblewrap's start grows with the square of its mounts.
need_programs() {
    find_programs false
    [ -L "$programs/on-path/srt" ] || ln -sf ../node-22/bin/srt "$programs/on-path/srt"
    PATH=$PATH:$programs/on-path
    [ -n "$lacking" ] || return 0
    lacking="Not installed:$lacking. They need \`micromamba\` on PATH, and a way to reach their packages."
    [ -z "${CI:-}" ] || fail "$lacking In CI no test may skip."
    say "$lacking Their tests will skip."
}

# Run it in a subshell, whose end releases the lock.
install_program() {
    have micromamba || return 1
    link=${1%%:*} package=${1##*:} program=${1#*:}
    if have flock; then exec 9>"$programs/lock"; flock 9; fi
    [ ! -x "$programs/bin/$link" ] || return 0
    say "Installing $package from conda-forge in $programs/$link"
    rm -rf "${programs:?}/$link"
    # Copies, because the sandbox's user may be unable to read micromamba's own cache.
    micromamba create --yes --quiet --always-copy --prefix "$programs/$link" \
        --override-channels --channel conda-forge "$package" >&2 &&
        chmod -R a+rX "$programs/$link" &&
        ln -sf "../$link/bin/${program%%:*}" "$programs/bin/$link"
}

# The sandbox runtime of `permissions: confined`, beside the Node that it needs.
install_runtime() {
    install_program node-22:node:nodejs=22 || return 1
    [ ! -x "$programs/bin/srt" ] || return 0
    say "Installing $RUNTIME in $programs/node-22"
    PATH=$programs/node-22/bin:$PATH npm install --silent --global --ignore-scripts --prefix "$programs/node-22" "$RUNTIME" >&2 &&
        chmod -R a+rX "$programs/node-22" &&
        ln -sf ../node-22/bin/srt "$programs/bin/srt"
}

# A copy of the runtime beside Playwright's Node, which is Node's own build and starts it in half the time of
# conda-forge's. The tests of toolchains put Node 22 first on PATH, and so keep the oldest tested.
install_quick_runtime() {
    package=lib/node_modules/${RUNTIME%@*} quick=$programs/quick-${RUNTIME##*@}
    if have flock; then exec 9>"$programs/lock"; flock 9; fi
    [ -d "$programs/node-22/$package" ] || return 1
    if [ ! -L "$quick/bin/srt" ]; then
        rm -rf "$quick"
        # shellcheck disable=SC2154  # prepare sets it
        mkdir -p "$quick/bin" "$quick/${package%/*}" "$programs/quick-on-path" &&
            cp -R "$programs/node-22/$package" "$quick/$package" &&
            cp "$venv"/lib/python*/site-packages/playwright/driver/node "$quick/bin" &&
            chmod -R a+rX "$quick" &&
            ln -sf "../${quick##*/}/bin/srt" "$programs/quick-on-path/srt" &&
            ln -s "../$package/dist/cli.js" "$quick/bin/srt"
    fi
}

# They are in the folder that the link leads to, beside Node and npm.
install_node_tools() {
    install_program node-22:node:nodejs=22 || return 1
    say "Installing $NODE_TOOLS in $programs/node-22"
    # shellcheck disable=SC2086  # a list
    PATH=$programs/node-22/bin:$PATH npm install --silent --global --ignore-scripts --prefix "$programs/node-22" $NODE_TOOLS >&2 &&
        chmod -R a+rX "$programs/node-22" &&
        ln -sf ../node-22/bin/pnpm "$programs/bin/toolchain-pnpm"
}

# The link is not called `opencode`, so only a test that asks for this client finds it on PATH.
install_opencode() {
    install_program node-22:node:nodejs=22 || return 1
    [ ! -x "$programs/bin/$OPENCODE" ] || return 0
    say "Installing $OPENCODE in $programs/opencode"
    rm -rf "$programs/opencode"
    PATH=$programs/node-22/bin:$PATH npm install --silent --ignore-scripts --prefix "$programs/opencode" "$OPENCODE" >&2 || return 1
    chmod -R a+rX "$programs/opencode"
    # Its own install script would run it. The plainest name among the platform's builds is the usual one.
    for build in "$programs"/opencode/node_modules/opencode-*/bin/opencode; do
        case $build in *-baseline* | *-musl*) ;; *) ln -sf "../${build#"$programs"/}" "$programs/bin/$OPENCODE" ;; esac
    done
    [ -x "$programs/bin/$OPENCODE" ]
}

# GitHub's OpenAPI description. It lies beside the links, where tests/programs.py looks.
install_description() {
    PATH=$programs/node-22/bin:$PATH
    have npm && folder=$(mktemp -d) && cd "$folder" || return 1
    trap 'rm -rf "$folder"' EXIT
    archive=$(npm pack --silent @octokit/openapi@24.0.0) &&
        tar -xzOf "$archive" package/generated/api.github.com.json >description &&
        chmod a+r description &&
        mv description "$programs/bin/api.github.com.json"
}
