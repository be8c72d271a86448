# shellcheck shell=sh
# Installing what is missing, and saying so first. Sourced by the scripts beside it.

say() { printf '==> %s\n' "$*" >&2; }
fail() { printf '%s: %s\n' "${0##*/}" "$*" >&2; exit 1; }
have() { command -v "$1" >/dev/null 2>&1; }

# The comment at the top of the calling script.
show_help() { sed -n '2,/^[^#]/s/^# \{0,1\}//p' "$0"; }

as_root() { if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi; }

# can_be_root REASON: sudo may ask for a password, so the person hears why.
can_be_root() {
    [ "$(id -u)" != 0 ] || return 0
    have sudo || return 1
    sudo -n true 2>/dev/null || { say "Asking sudo, $1"; sudo true; }
}

# need PROGRAM[:PACKAGE]...: these and uv, in one step, so that root is asked once.
# A bare :PACKAGE is one of Debian's that holds no program.
need() {
    PATH=$PATH:$HOME/.local/bin
    missing=
    for each in "$@"; do
        case $each in
            :*) ! have apt-get || dpkg-query -Wf '${db:Status-Status}\n' "${each#:}" 2>/dev/null | grep -qx installed ;;
            *) have "${each%%:*}" ;;
        esac || missing="$missing ${each##*:}"
    done
    if ! have uv; then
        if have brew && ! have apt-get; then
            missing="$missing uv"
        elif ! python3 -c 'import ensurepip' 2>/dev/null; then
            missing="$missing python3-venv"
        fi
    fi
    # shellcheck disable=SC2086  # a list of package names
    [ -z "$missing" ] || install_packages $missing
    have uv || install_uv
}

install_packages() {
    if have apt-get; then
        can_be_root "to install $*" ||
            fail "you cannot use sudo here. Have root run \`apt-get update && apt-get install $*\`, then run this again."
        say "Installing with apt-get: $*"
        as_root apt-get update -qq
        as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@" >/dev/null
    elif have brew; then
        say "Installing with Homebrew: $*"
        brew install "$@"
    else
        fail "neither apt-get nor Homebrew is here. Install these, then run this again: $*"
    fi
}

# need_slurm: its programs and munge's, with none of their daemons started, now or at boot.
need_slurm() {
    have apt-get || return 0
    missing=
    for each in munged:munge slurmctld:slurmctld slurmd:slurmd sbatch:slurm-client; do
        have "${each%%:*}" || missing="$missing ${each##*:}"
    done
    [ -n "$missing" ] || return 0
    (
        # Debian's packages ask this program whether they may start a daemon. The machine's own is put back.
        policy=/usr/sbin/policy-rc.d
        [ ! -e $policy ] || as_root mv -n $policy $policy.perpetuum
        trap 'as_root rm -f $policy; [ ! -e $policy.perpetuum ] || as_root mv $policy.perpetuum $policy' EXIT
        trap 'exit 1' HUP INT TERM
        printf '#!/bin/sh\nexit 101\n' | as_root tee $policy >/dev/null
        as_root chmod 755 $policy
        # shellcheck disable=SC2086  # a list of package names
        install_packages $missing
    )
    for each in $missing; do
        [ "$each" = slurm-client ] || as_root systemctl --quiet disable "$each.service" 2>/dev/null
    done
}

# Debian has no package of uv, so it comes from its makers' wheel.
install_uv() {
    uv_home=${XDG_DATA_HOME:-$HOME/.local/share}/perpetuum-uv
    say "Installing uv in $uv_home, with a link in ~/.local/bin"
    python3 -m venv "$uv_home"
    "$uv_home/bin/pip" install --quiet --disable-pip-version-check uv
    mkdir -p "$HOME/.local/bin"
    ln -sf "$uv_home/bin/uv" "$HOME/.local/bin/uv"
}
