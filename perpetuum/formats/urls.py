"""URLs in a person's settings."""

import re

# A name with a password, or a name alone, which may be a token. A user's name for ssh is neither.
# An `@` in a comment after the URL ends no login.
_LOGIN = re.compile(r"(?<=://)(?!(?<=ssh://)[^/:]*@)(?:(?!\s[#;])[^/])*@")
# A quote that closes the URL stays, since the text may be a command.
_QUERY = re.compile(r"""(://[^\s?,|]*)\?[^\s,|]*?(?=['"]?(?:[\s,|]|$))""")


def without_login(text: str) -> str:
    """Return the text with no login or query in any of its URLs."""
    return _QUERY.sub(r"\1", _LOGIN.sub("", text))
