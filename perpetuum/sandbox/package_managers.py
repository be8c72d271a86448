"""The variables and files with which package managers and build tools work inside the sandbox."""

import hashlib
import os
import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from perpetuum.errors import Unreadable
from perpetuum.files import read_text, write_if_changed
from perpetuum.formats.urls import without_login
from perpetuum.sandbox import mirrors

STARTUP = Path(__file__).with_name("startup.sh")
# Where each of these keeps its downloads, when that is not under XDG_CACHE_HOME.
_CACHES = {
    "npm_config_cache": "npm",
    "npm_config_store_dir": "pnpm",  # up to pnpm 10
    "pnpm_config_store_dir": "pnpm",
    "YARN_GLOBAL_FOLDER": "yarn",
    "BUN_INSTALL_CACHE_DIR": "bun",
    "CARGO_HOME": "cargo",
    "GOPATH": "go",
    "GOMODCACHE": "go-modules",
    "GRADLE_USER_HOME": "gradle",
    "MAVEN_USER_HOME": "maven",
    "PLAYWRIGHT_BROWSERS_PATH": "ms-playwright",
    "XDG_STATE_HOME": "state",
}
_ADDRESSES = (
    *("PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "PIP_TRUSTED_HOST"),
    *("UV_DEFAULT_INDEX", "UV_INDEX", "UV_INDEX_URL", "UV_EXTRA_INDEX_URL"),
    *("npm_config_registry", "NPM_CONFIG_REGISTRY", "COREPACK_NPM_REGISTRY", "PLAYWRIGHT_DOWNLOAD_HOST"),
    *mirrors.GO_KEYS,
)
# Each names a folder of programs, which holds no login.
_INSTALLED = ("JAVA_HOME", "GOROOT", "RUSTUP_HOME", "UV_PYTHON_INSTALL_DIR")


@dataclass(frozen=True)
class ToolSettings:
    variables: dict[str, str]
    read: list[Path]
    names: list[str]  # of variables that pass as they are


def tool_settings(
    folder: Path,
    cache: Path,
    environment: Mapping[str, str],
    allowed_files: Sequence[Path],
    allowed_names: Sequence[str],
) -> ToolSettings:
    """Write the copies of the user's settings into `folder`. What `allow` names stays as the user has it."""
    home = Path.home()
    variables = {name: str(cache / place) for name, place in _CACHES.items()}
    given = {name: environment[name] for name in _ADDRESSES if name in environment}
    names = [name for name, address in given.items() if address == without_login(address)]
    if with_login := {name: given[name] for name in given if name not in (*names, *allowed_names)}:
        variables["PERPETUUM_ADDRESSES"] = str(_write_addresses(folder, with_login))
    variables |= _copy_settings(folder, environment, allowed_files)
    variables["TURBO_CACHE_DIR"] = ".turbo/cache"  # Or worktrees would replay each other's results.
    variables["UV_LINK_MODE"] = "copy"  # No hard link crosses from one mount to another, and uv would warn.
    installed = {name: Path(environment[name]).resolve() for name in _INSTALLED if environment.get(name)}
    rustup = home / ".rustup"
    if rustup.is_symlink():  # As to a larger disk. The link itself is out of sight.
        installed.setdefault("RUSTUP_HOME", rustup.resolve())
    variables |= {name: str(path) for name, path in installed.items()}
    pythons = Path(environment.get("XDG_DATA_HOME") or home / ".local/share", "uv/python")
    if not pythons.is_dir():  # One that uv downloads must outlast the command.
        variables.setdefault("UV_PYTHON_INSTALL_DIR", str(cache / "uv-python"))
    read = [folder, pythons, *installed.values()]
    browsers = Path(environment.get("XDG_CACHE_HOME") or home / ".cache", "ms-playwright")
    browsers = Path(environment.get("PLAYWRIGHT_BROWSERS_PATH") or browsers)
    if browsers.is_absolute() and any(browsers.glob("[!.]*")):
        variables["PERPETUUM_BROWSERS"] = str(browsers.resolve())
        read.append(browsers)
    variables = {name: value for name, value in variables.items() if name not in allowed_names}
    return ToolSettings(variables, read, names)


def startup_variables(variables: Mapping[str, str]) -> dict[str, str]:
    """Return what has bash and zsh read startup.sh, where it is not we who start the shell."""
    return {"BASH_ENV": str(STARTUP), "ZDOTDIR": variables["PERPETUUM_TOOL_SETTINGS"]}


def _write_addresses(folder: Path, addresses: Mapping[str, str]) -> Path:
    """Return a file from which startup.sh sets them, without their logins.

    A path may still hold a token, and a variable that we set would be on a command line.
    """
    text = "".join(f"export {name}={shlex.quote(without_login(url))}\n" for name, url in addresses.items())
    # Named by its text, so that a process with other variables leaves a running agent's as it is.
    path = folder / f"addresses-{hashlib.sha256(os.fsencode(text)).hexdigest()[:8]}.sh"
    write_if_changed(path, text, mode=0o600)
    return path


def _copy_settings(folder: Path, environment: Mapping[str, str], allowed: Sequence[Path]) -> dict[str, str]:
    home = Path.home()
    config = Path(environment.get("XDG_CONFIG_HOME") or home / ".config")
    cargo = Path(environment.get("CARGO_HOME") or home / ".cargo")

    def is_open(path: Path) -> bool:
        return any(map(path.is_relative_to, allowed))

    def copy(name: str, reduce: Callable[[Sequence[str]], str], *files: Path) -> bool:
        """Whether the user has such settings, and they are out of sight."""
        present = [path for path in files if os.path.lexists(path)]
        try:
            text = reduce([read_text(path) for path in present])
        except (ValueError, TypeError, AttributeError, OSError, Unreadable):
            # The tool then fails over this line, and does not turn to a public index instead.
            text = f"registry=none:perpetuum cannot read {' or '.join(map(str, present))}\n"
        write_if_changed(folder / name, text, mode=0o600)
        return not all(map(is_open, present))

    def named(variable: str, *usual: Path) -> tuple[Path, ...]:
        return (Path(environment[variable]),) if environment.get(variable) else usual

    variables = {"PERPETUUM_TOOL_SETTINGS": str(folder)}
    pips = named("PIP_CONFIG_FILE", home / ".pip/pip.conf", config / "pip/pip.conf")
    for variable, name, reduce, files in (
        ("PIP_CONFIG_FILE", "pip.conf", mirrors.pip_settings, pips),
        (
            "NPM_CONFIG_USERCONFIG",
            "npmrc",
            mirrors.npm_settings,
            named("NPM_CONFIG_USERCONFIG", home / ".npmrc"),
        ),
        ("GOENV", "go.env", mirrors.go_settings, named("GOENV", config / "go/env")),
    ):
        if copy(name, reduce, *files):
            variables[variable] = str(folder / name)
        elif variable in environment:
            variables[variable] = environment[variable]
    # As the machine's settings, since UV_CONFIG_FILE would hide the project's own.
    if copy("uv/uv.toml", mirrors.uv_settings, config / "uv/uv.toml"):
        variables["XDG_CONFIG_DIRS"] = f"{folder}:/etc/xdg"
    copy("cargo.toml", mirrors.cargo_settings, cargo / "config.toml", cargo / "config")
    maven = home / ".m2/settings.xml"
    copy("maven.xml", partial(mirrors.maven_settings, logins=is_open(maven)), maven)
    write_if_changed(folder / ".zshenv", STARTUP.read_text())
    return variables
