"""Whether a person's answer is a plain yes.

Any further word may be a condition or a doubt, and we cannot tell which. So an answer counts only if it has a
word of agreement, and beside that nothing but the words which its kind of question makes harmless.
"""

import re
import unicodedata

from perpetuum.i18n import typed

_DOUBT = rf"[?？]|{typed.YES_BUT}"


def is_explicit_yes(answer: str) -> bool:
    """Say whether it approves a draft, a spec or a plan. For those, "ok" and "sounds good" are too little."""
    return _is_yes(
        unicodedata.normalize("NFKC", answer).casefold().replace("’", "'"),
        agreeing=rf"\b(?:approved?|confirm(?:ed)?|{typed.YES_KOREAN})\b|{typed.YES}",
        harmless=r"\b(?:it's|that's|i|it|is|this|that|the|as|written|intent|spec|plan|right|correct|exactly"
        r"|looks|sounds|good|great|perfect|ok|okay|go|ahead|proceed|do|let's|build|ship|start|and|thank|you"
        r"|what (?:i|we) (?:want|meant)|we|all|fine|sure|absolutely|definitely|lgtm|to me)\b"
        f"|{typed.COURTESY}|[、']",
        unless=r"\b(?:please|you) (?:confirm|approve)|^(?:is|do)\b",  # It asks for a yes.
    )


def is_yes_to_change(answer: str) -> bool:
    """Say whether it lets a change land that loses old tests or touches protected files."""
    return _is_yes(
        answer.lower(),
        agreeing=r"\b(?:yep|yeah|ok|okay|sure|approved?|accept(?:ed)?|agreed?|lgtm|ahead|land|merge|ship"
        r"|intended|meant|(?:looks|sounds) (?:good|fine|right)(?: to me)?"
        rf"|(?:{typed.YES}|{typed.LANDING})+)\b",
        harmless=r"\b(?:it's|that's|i|it|its|that|this|the|is|was|are|to|as|and|go|do|fine|good|looks|new"
        r"|changes?|behaviou?r|tests?|correct|right)\b|[>*`“”]",
        # These have only such words, and may take the old test's side.
        unless=r"\bas \w+ was\b|(?<!new )\btests? (?:is|are|was) (?:right|correct|fine|good)",
    )


def is_yes_to_rule(answer: str) -> bool:
    """Say whether it takes a proposed rule as it is worded."""
    return _is_yes(answer.lower(), agreeing=r"\b(?:ok|okay|agreed?)\b", harmless=r"\bthank you\b|\W")


def _is_yes(text: str, *, agreeing: str, harmless: str, unless: str = _DOUBT) -> bool:
    if re.search(f"{_DOUBT}|{unless}", text):
        return False
    rest, agreements = re.subn(rf"\b(?:y|yes|{typed.YES})\b|{agreeing}", " ", text)
    return agreements > 0 and not re.sub(rf"\b(?:please|thanks)\b|{harmless}|[\s.,!:;\"。，！—–-]", "", rest)
