"""Making every line of a check count. A shell alone lets the last one decide."""

import re
import shlex
from collections.abc import Iterator

# `set -e` passes over a list with `&&`, and over `!`. It stays the switch, so `set +e` turns both off.
_PRELUDE = (
    "set -e; perpetuum_line() { set -- $? $1; case $1$- in 0*) ;; *e*) "
    'echo "perpetuum: line $2 failed" >&2; exit $1;; esac; return $1; }; '
)
# Given how many commands only show the output, and each status of the pipeline. 141 is a closed pipe's.
_PIPED = (
    "perpetuum_piped() { [ $# -gt $(($1 + 1)) ] || return 0; shift $(($# - $1 - 1)); "
    "[ $1 = 141 ] || return $1; }; "
)
_SHOWING = ("tee", "tail", "cat")
_GAP = re.compile(r"(?:[ \t]|\\\n)*(?:#[^\n]*)?")
_OPERATOR = re.compile(r"<<<|<<-?|&&|\|\||;;|[<>]&|>[>|]|[\n;&|()<>]")
_CONDITIONS = ("if", "while", "until")
_BODIES = ("then", "do", "case")


def stopping_at_failure(command: str) -> str:
    """Return the script that ends at the first line that fails, and in which no `| tee` hides a failure."""
    script = command
    if shown := list(_shown_pipelines(command + "\n")):
        for end, count in reversed(shown):
            script = f'{script[:end]} && perpetuum_piped {count} "${{PIPESTATUS[@]}}"{script[end:]}'
        # Only bash tells each status. `pipefail` would also fail `grep TODO | wc -l`, which means to pass.
        bash = f"bash --posix -O xpg_echo -c {shlex.quote(_PIPED + _by_line(script))}"
        return f"! command -v bash >/dev/null || exec {bash}; {_by_line(command)}"
    return _by_line(command)


def _shown_pipelines(script: str) -> Iterator[tuple[int, int]]:
    """Yield the end of each pipeline whose last commands only show the output, and how many those are."""
    count, end, last, negated = 0, 0, "", False
    for token, after in _tokens(script, 0):
        if last == "|":
            if token == "\n":
                continue
            count = count + 1 if token in _SHOWING else 0
        elif token in ("\n", ";", "&&", "||", ";;", ")", "&"):
            is_pattern = token == ")" and "esac" in script  # as in `head|tail)`
            if count and not negated and token != "&" and not is_pattern:
                yield end, count
            count, negated = 0, False
        end, last, negated = after, token, negated or token == "!"


def _by_line(command: str) -> str:
    """A single line keeps the shell's meaning."""
    if "\n" not in command.strip():
        return command
    script, done = _PRELUDE, 0
    for end in _line_ends(command + "\n"):
        number = command.count("\n", 0, end) + 1
        script, done = f"{script}{command[done:end]}; perpetuum_line {number}", end
    return script + command[done:]


def _line_ends(script: str) -> Iterator[int]:
    """Yield where a line's last command ends, except in a condition, a group or a function.

    There a failure may be the answer that something waits for, and `set -e` alone knows.
    """
    blocks: list[str] = []
    end, starts, is_pattern = 0, True, False  # `starts`: the next word would be a command's first
    for token, after in _tokens(script, 0):
        if token == "\n":
            if end and all(block in _BODIES for block in blocks):
                yield end
            end, starts = 0, True
        elif is_pattern and token != "esac":
            is_pattern, starts = token != ")", True
        elif token == ";":
            starts = True
        elif token in ("&", "&&", "||", "|", ";;"):
            end, starts, is_pattern = 0, True, token == ";;"
        elif token == "(" or (starts and token in (*_CONDITIONS, "{", "for", "case")):
            blocks.append(token)
            end, starts, is_pattern = 0, token != "for", token == "case"
        elif starts and token in ("then", "do", "else", "elif"):
            blocks[-1:] = [{"else": "then", "elif": "if"}.get(token, token)]
            end = 0
        elif token == ")" or (starts and token in ("fi", "done", "esac", "}")):
            del blocks[-1:]
            names_function = token == ")" and script[: after - 1].rstrip().endswith("(")
            end, starts, is_pattern = 0 if names_function else after, True, False
        else:
            end, starts = after, starts and token == "!"


def _tokens(script: str, at: int) -> Iterator[tuple[str, int]]:
    """Yield each word and operator with its end. Comments and here-documents are left out."""
    documents, last = [], ""
    while (gap := _GAP.match(script, at)) and (start := gap.end()) < len(script):
        operator = _OPERATOR.match(script, start)
        at = operator.end() if operator else _word_end(script, start)
        token = script[start:at]
        if last in ("<<", "<<-"):
            documents.append("\t*" * (last == "<<-") + re.escape(re.sub(r"""['"\\]""", "", token)))
        last = token
        yield last, at
        while token == "\n" and documents:
            closing = re.compile(rf"(?m)^{documents.pop(0)}\n").search(script, at)
            at = closing.end() if closing else len(script)


def _word_end(script: str, at: int, until: str = " \t\n;&|()<>", *, quoted: bool = False) -> int:
    while at < len(script) and (character := script[at]) not in until:
        if character == "\\":
            at += 1
        elif character == "'" and not quoted:
            at = (script + "'").index("'", at + 1)
        elif character in '"`':
            at = _word_end(script, at + 1, character, quoted=True)
        elif script.startswith("${", at):
            at = _word_end(script, at + 2, "}", quoted=quoted)
        elif script.startswith("$(", at):
            at = _substitution_end(script, at + 1) - 1
        at += 1
    return min(at, len(script))


def _substitution_end(script: str, at: int) -> int:
    opened: list[str] = []
    for token, after in _tokens(script, at):
        if token == "(" or (token == "case" and re.match(r"\s+\S+\s+in\s", script[after:])):
            opened.append(token)
        elif (opened[-1], token) in (("(", ")"), ("case", "esac")):
            opened.pop()
        if not opened:
            return after
    return len(script)
