"""No conflict may be committed unresolved. Checks do not read every file, so it could pass them."""

import re

from perpetuum.errors import Failed
from perpetuum.git.status import name_some
from perpetuum.work.gates.candidate import Candidate

_PLAINLY = ("-hE", "--no-line-number", "--no-column")  # whatever the user's settings say
_LAST_MARKER = re.compile(r"(?m)^>>>>>>> (\w[^\s:]*)")


def check(candidate: Candidate) -> None:
    repository, base, commit = candidate.checkout, candidate.base, candidate.commit

    def count(commit: str, name: str) -> int:
        """Count those that name a branch or a commit of this repository. Others are examples."""
        lines = repository.query("grep", *_PLAINLY, "^>>>>>>> ", commit, "--", f":(top,literal){name}") or ""
        labels = _LAST_MARKER.findall(lines)
        return sum(label == "Stashed" or bool(candidate.workplace.commit_of(label)) for label in labels)

    names = {name for span in candidate.spans for name in repository.changed_files(*span, "-G^>>>>>>> ")}
    if marked := sorted(name for name in names if count(commit, name) > (count(base, name) if base else 0)):
        raise Failed(
            f"Conflict markers were committed in {name_some(marked)}. "
            f"Resolve them in {candidate.workplace}, commit, and try again. Indent any that are only an "
            "example."
        )
