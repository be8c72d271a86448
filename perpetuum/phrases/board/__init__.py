"""The board's words. Each module here has one table, whose keys the board asks for as `MODULE.NAME`."""

from importlib import import_module
from pkgutil import iter_modules

PHRASES: dict[str, tuple[str, str]] = {
    f"{module.name}.{name}": words
    for module in iter_modules(__path__)
    for name, words in import_module(f"{__name__}.{module.name}").PHRASES.items()
}
