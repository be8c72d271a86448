"""What code says to people, in English and Chinese. A cause that we only pass on stays English.

Each topic is a module with one table, `PHRASES`, and is loaded when it is first needed. `typed` holds the
words that we recognise in what people write.
"""

from importlib import import_module

LANGUAGES = ("en", "zh")


def phrase(language: str, key: str, /, **values: object) -> str:
    """The words for `TOPIC.NAME`, filled in."""
    return in_every_language(key)[language == "zh"].format(**values)


def in_every_language(key: str) -> tuple[str, ...]:
    topic, _, name = key.partition(".")
    words: tuple[str, ...] = import_module(f"{__name__}.{topic}").PHRASES[name]
    return words
