# shellcheck shell=sh
# What test, check-install and benchmark share: the tools, the environment and the sandbox.
# Source it after prerequisites.sh, at the top of the checkout.
. packaging/programs.sh

# Sets $venv, and $sandbox if tests/with-systemd can start and $quick is not set.
prepare() {
    umask 022  # The sandbox's user must read what we install.
    sandbox='' is_root='' PATH=$PATH:$HOME/.local/bin
    if [ -z "${quick:-}" ] && [ "$(uname)" = Linux ] && can_be_root "to run real clients and timers in tests/with-systemd"; then
        is_root=yes PATH=$PATH:/usr/sbin:/sbin
    fi
    # Each chosen Python has its own environment, or uv would replace the usual one.
    venv=${UV_PROJECT_ENVIRONMENT:-.venv${UV_PYTHON:+-${UV_PYTHON##*/}}}
    case $venv in /*) ;; *) venv=$PWD/$venv ;; esac

    # Side by side, since each keeps one core busy. A pipe and not `&`, so that Ctrl-C reaches both.
    { [ -n "${quick:-}" ] || find_programs true; } >&2 </dev/null | { need_packages; need_venv; }
    [ -n "${quick:-}" ] || need_programs
    if [ -n "$is_root" ] && as_root tests/with-systemd true; then sandbox=yes; fi
    [ -n "$sandbox" ] || return 0
    in_sandbox "$venv/bin/python" -c 'import perpetuum.errors' ||
        fail "the sandbox's user cannot read the checkout or $venv. Let others read both (chmod -R a+rX) and enter the folders above them."
    "$venv/bin/python" -m compileall -q perpetuum  # That user cannot write bytecode here.
}

need_packages() {
    if [ -z "$is_root" ]; then
        need git tmux ps:procps node:nodejs npm
        [ -n "${quick:-}" ] || need ssh-keygen:openssh-client git-crypt git-lfs
        return
    fi
    # Playwright's own Node.js is linked against libatomic.
    need git tmux ps:procps node:nodejs npm ssh-keygen:openssh-client git-crypt git-lfs chromium :libatomic1 systemd-analyze:systemd dbus-daemon ip:iproute2 \
        bwrap:bubblewrap socat rg:ripgrep curl
    # The same engine with no browser around it, for a quarter less processor time. Some systems have no package.
    have chromium-headless-shell || ! apt-cache show chromium-headless-shell >/dev/null 2>&1 || need chromium-headless-shell
    if as_root tests/with-systemd true 2>/dev/null; then need_slurm; fi
}

need_venv() {
    if [ ! -d "$venv" ]; then
        say "Installing the test dependencies, with both clients, in $venv"
        if [ -z "${UV_PYTHON:-}" ] && has_system_python; then
            uv venv --quiet --python /usr/bin/python3 "$venv"
        else
            uv venv --quiet "$venv"
        fi
    fi
    uv pip install --quiet --python "$venv" --constraints packaging/constraints.txt --editable . --group test
}

# A distribution builds its Python with optimisations and pyenv does not, which makes a quarter's difference.
has_system_python() {
    [ "$(uname)" = Linux ] && /usr/bin/python3 -c 'import sqlite3, ssl, sys, venv; sys.exit(sys.version_info < (3, 11))' 2>/dev/null
}

# For tests, which start thousands of sandboxes. Benchmarks take the machine as a user would have it.
# Each sandbox mounts what pyenv's folders on PATH lead to, and each `python3` would go through its scripts.
tune_for_tests() {
    if has_system_python; then PATH=$(path_without "${PYENV_ROOT:-$HOME/.pyenv}/"); fi
    if (install_quick_runtime); then PATH=$(path_without "$programs/on-path"):$programs/quick-on-path; fi
}

path_without() { printf '%s\n' "$PATH" | tr : '\n' | grep -vF "$1" | paste -sd : -; }

# in_sandbox [--keep DIR]... COMMAND...
in_sandbox() {
    python_home=$(sed -n 's/^home = \(.*\)\/bin$/\1/p' "$venv/pyvenv.cfg")
    # The sandbox hides these folders.
    case $python_home in /home/* | /root/* | /tmp/*) set -- --keep "$python_home" "$@" ;; esac
    as_root env "PATH=$PATH" ${CI:+"CI=$CI"} tests/with-systemd --keep "$venv" --keep "$programs" "$@"
}

NO_SANDBOX="tests/with-systemd cannot start: it needs Linux, root and cgroup2"

# Call before pytest.
allow_skips() {
    [ -z "$sandbox" ] || return 0
    [ -z "${CI:-}" ] || fail "$NO_SANDBOX. In CI no test may skip."
    say "$NO_SANDBOX. Tests of real clients and timers will skip."
}

# run_pytest ARGUMENT...: in the sandbox if there is one, where $kept stays visible too.
run_pytest() {
    set -- "$venv/bin/pytest" ${CI:+-p tests.no_skips} "$@"
    if [ -n "$sandbox" ]; then in_sandbox ${kept:+--keep "$kept"} "$@"; else "$@"; fi
}

# run_workers ARGUMENT...: two workers a core, since tests spend much of their time waiting.
# Each has its own sandbox, and so its own service manager. The pytest that leads them runs no test.
run_workers() {
    workers=$(($(nproc 2>/dev/null || getconf _NPROCESSORS_ONLN) * 2))
    [ "$workers" -le 12 ] || workers=12  # All sandboxes share one user's 128 inotify instances.
    venv=$venv programs=$programs "$venv/bin/pytest" ${CI:+-p tests.no_skips} --dist loadgroup \
        --tx "$workers*popen${sandbox:+//python=packaging/test-worker}" --durations 25 "$@"
}
