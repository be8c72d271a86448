"""The roles, and who may start whom."""

from enum import StrEnum

from perpetuum.errors import Refused


class Role(StrEnum):
    PROJECT_SUPERVISOR = "project-supervisor"
    STORY_SUPERVISOR = "story-supervisor"
    EXECUTOR = "executor"
    VALIDATOR = "validator"
    EXPLORER = "explorer"
    REPORTER = "reporter"
    ORCHESTRATOR = "orchestrator"
    IMPLEMENTER = "implementer"
    FIXER = "fixer"
    REVIEWER = "reviewer"

    @property
    def label(self) -> str:
        return self.replace("-", " ").title()


SUPERVISORS = (Role.PROJECT_SUPERVISOR, Role.STORY_SUPERVISOR)
WORKERS = (Role.IMPLEMENTER, Role.FIXER, Role.REVIEWER)
BUILDERS = (Role.EXECUTOR, Role.ORCHESTRATOR)
EVERY_RUN = (*SUPERVISORS, Role.EXECUTOR, Role.VALIDATOR, Role.EXPLORER)  # those that any run may need
CHILDREN = {
    Role.PROJECT_SUPERVISOR: (Role.STORY_SUPERVISOR, Role.EXPLORER),
    Role.STORY_SUPERVISOR: (*BUILDERS, Role.VALIDATOR, Role.EXPLORER),
    Role.ORCHESTRATOR: WORKERS,
}


def parse_role(text: str) -> Role:
    try:
        return Role("-".join(text.lower().replace("_", " ").split()))
    except ValueError:
        raise Refused(f"There is no role {text!r}. The roles are: {', '.join(Role)}.") from None
