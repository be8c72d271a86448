"""What the programs on PATH need to read, without the logins that their makers keep beside them."""

import os
import site
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

SYSTEM = tuple(
    Path("/", name)
    for name in (
        *("usr", "bin", "sbin", "lib", "lib32", "lib64", "libx32", "etc", "opt", "sys", "nix", "gnu", "snap"),
        *("var/lib/dpkg", "var/lib/texmf", "var/lib/ghc", "var/lib/gems", "var/cache/fontconfig"),
        *("System/Library", "Library/Developer", "Library/Frameworks", "Applications/Xcode.app"),
    )
)
_PROGRAM_FOLDERS = ("bin", "sbin", "shims", "condabin")
# Never the whole folder above: ~/.cargo holds credentials.toml, and ~/.local/share the keyring.
_BESIDE = (
    *("bin", "lib", "lib64", "libexec", "include", "share", "pyvenv.cfg", "conda-meta", "ssl"),
    *("versions", "version", "installs", "plugins", "pyenv.d", "rbenv.d", "jmods", "release"),
)
_BY_PROGRAM = {
    "rustup": ("~/.rustup",),
    "uv": ("~/.local/share/uv/python",),
    "mise": ("~/.local/share/mise/installs", "~/.config/mise/config.toml"),
    "asdf": ("~/.tool-versions",),
    "volta": ("~/.volta/tools",),
    "go": ("../src", "../pkg", "../VERSION", "../go.env"),
    "java": ("../conf",),
    "mvn": ("../boot", "../conf/logging"),  # conf/settings.xml may hold logins.
    "cmake": ("../doc",),
}
_STOCK = ("/usr/bin", "/usr/sbin", "/bin", "/sbin")
_MOST_LINKS = 20


@cache
def toolchain_paths(folders: tuple[Path, ...], home: Path) -> tuple[Path, ...]:
    """For these entries of PATH, and for perpetuum itself. Some may not exist."""
    found = [Path(sys.prefix), Path(sys.base_prefix), *_needs_of_program(Path(sys.executable), home)]
    found.append(Path(site.getusersitepackages()))
    package = Path(__file__).parents[1]
    found.append(package)
    found += [package.parent / name for name in ("skill", "units") if not (package / name).exists()]
    for folder in folders:
        if str(folder) in _STOCK:  # The system's own uv or rustup still keeps its toolchains in the home.
            found += (path for path in _needs_by_name(folder, home) if path.is_relative_to(home))
            continue
        found += _needs_of_folder(folder, home)
        with suppress(OSError), os.scandir(folder) as entries:
            links = [Path(entry) for entry in entries if entry.is_symlink()]
            found += [path for link in links for path in _needs_of_program(link, home)]
    return tuple(dict.fromkeys(found))


def _needs_of_folder(folder: Path, home: Path) -> Iterator[Path]:
    yield folder
    if folder.parent == home / ".local":
        yield folder.parent / "lib"
    elif folder.name in _PROGRAM_FOLDERS and folder.parent != home:
        yield from (folder.parent / name for name in _BESIDE)
    yield from _needs_by_name(folder, home)


def _needs_by_name(folder: Path, home: Path) -> Iterator[Path]:
    for program, paths in _BY_PROGRAM.items():
        if os.path.lexists(folder / program):
            for path in paths:
                yield home / path[2:] if path.startswith("~") else folder.parent / path[3:]


def _needs_of_program(link: Path, home: Path) -> Iterator[Path]:
    """Each step of a chain of links, as pipx, uv, npm and a venv make them."""
    if not os.access(link, os.X_OK) or link.is_dir():
        return
    for _ in range(_MOST_LINKS):
        if not link.is_symlink():
            return
        link = Path(os.path.normpath(link.parent.resolve() / link.readlink()))
        if "node_modules" in link.parts:
            yield Path(*link.parts[: link.parts.index("node_modules") + 1])
        elif link.parent.name in _PROGRAM_FOLDERS:
            yield from _needs_of_folder(link.parent, home)
            # A tool in a venv names that venv's Python in its first line.
            if (link.parent.parent / "pyvenv.cfg").exists() and not link.name.startswith("python"):
                yield from _needs_of_program(link.with_name("python"), home)
        else:
            yield link
