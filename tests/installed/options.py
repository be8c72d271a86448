"""How packaging/check-install tells acceptance.py what to try."""

from pathlib import Path


def pytest_addoption(parser):
    parser.addoption("--wheel", type=Path, required=True, help="the built wheel")
    parser.addoption("--program", type=Path, required=True, help="the installed perpetuum")
