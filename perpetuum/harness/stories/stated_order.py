"""An order between Stories that their words state, and that no `depends_on` keeps."""

import re
from collections.abc import Callable, Iterator

from perpetuum.harness.stories.story import Story
from perpetuum.i18n import typed

Lookup = Callable[[str], Story | None]

_ID = r"(?<![A-Za-z0-9_-])(?-i:S)-[A-Za-z0-9_-]{0,99}[A-Za-z0-9]"
_AFTER = (
    r"depends?(?:[ _-](?:up)?on)?|dependenc(?:y|ies)|deps|blocked[ _-]by|requires|needs|prerequisites?"
    r"|waits?[ _-](?:for|on|until)|waiting[ _-](?:for|on)|not (?:\w+ ){0,2}(?:before|until)|after|once"
)
_FILLER = rf"(?:[\s:：*_`\[\]('\"#,，、&-]|\b(?:and|the|story|stories)\b|{typed.AND}){{0,16}}"
_STATEMENT = (  # Compiled at its first use, which most lists never reach.
    rf"(?i)(?P<denied>(?:\b(?:not|no|never)|n't)(?: \w+)? (?!before|until)|{typed.NOT})??"
    rf"(?:(?P<after>(?<![a-z])(?:{_AFTER})|{typed.AFTER})|(?<![a-z])(?:blocks|before)|{typed.BEFORE})"
    rf"(?P<ids>(?:{_FILLER}{_ID}(?:\]\([^)]*\)| \([^)]*\))?)+)"
    rf"|(?P<first>{_ID})(?:`? (?:must|has to|needs to|should) (?:\w+ ){{1,2}}first|\s*(?:{typed.FIRST}))"
)
_SUBJECT = rf"({_ID})[`*]* (?:is )?\Z"  # in "S-1 depends on S-2", another Story waits
# Quoted lines are the notes that runs add, and code is no statement.
_NOT_PROSE = r"(?ms)^ {0,3}(`{3,}|~{3,}).*?(?:^ {0,3}\1|\Z)|^>[^\n]*|<!--.*?(?:-->|\Z)"


def unkept_order(story: Story, lookup: Lookup | None = None) -> tuple[str, ...]:
    """A warning for each such statement in an open Story.

    With a `lookup`, an order that is over is passed by, and one that another Story must keep is seen.
    """
    if not _may_state_order(story):
        return ()
    warnings: dict[str, str] = {}
    for words, id, waits in _statements(story):
        other = lookup(id) if lookup else None
        is_story = other is not None or any(map(str.isdigit, id)) or bool(re.search("[:：]", words))
        if not is_story or id.lower() == story.id.lower() or (other and not other.status.is_open):
            continue
        later, earlier = (story, id) if waits else (other, story.id)
        if later and not _waits_for(later, earlier, lookup):
            warnings.setdefault(
                id,
                f"{story.path}: `{words}` states an order, but only the front matter sets one. "
                f"If {later.id} must wait, add {earlier} to its `depends_on`.",
            )
    return tuple(warnings.values())


def order_words(story: Story) -> str:
    """All of the body that `unkept_order` needs, for a reader that cannot keep the bodies."""
    return ".\n".join(words for words, _, _ in _statements(story)) if _may_state_order(story) else ""


def _may_state_order(story: Story) -> bool:
    """Most Stories name no other, and a list of thousands must not pay for the few that do."""
    return bool(story.unknown or "S-" in story.body or "S-" in story.summary) and story.status.is_open


def _statements(story: Story) -> Iterator[tuple[str, str, bool]]:
    """The words, the Story that they name, and whether this Story is the one that waits."""
    keys = (f"{key}: {value}" for key, value in story.unknown.items())
    text = "\n.\n".join([story.summary, *keys, re.sub(_NOT_PROSE, ".", story.body)])
    seen = 0
    for id in re.finditer(_ID, text):
        if id[0] == story.id or id.end() <= seen:
            continue
        match = re.compile(_STATEMENT).search(text, max(seen, id.start() - 80), id.end() + 400)
        if not match or match.start() > id.start():
            continue
        seen, words = match.end(), " ".join(match[0].replace("`", "").replace("*", "").split())
        subject = re.compile(_SUBJECT).search(text, max(0, match.start() - 110), match.start())
        if not match["denied"] and (not subject or subject[1] == story.id):
            for named in dict.fromkeys(re.findall(_ID, match["ids"] or match["first"])):
                yield words, named, bool(match["after"] or match["first"])


def _waits_for(story: Story, id: str, lookup: Lookup | None) -> bool:
    """Directly, or through the Stories that it depends on."""
    queue, seen = [story], set()
    for current in queue:
        for needed in current.depends_on:
            if needed.lower() not in seen and lookup and (other := lookup(needed)):
                queue.append(other)
            seen.add(needed.lower())
    return id.lower() in seen
