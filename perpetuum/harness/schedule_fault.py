"""The one escalation for a schedule.yaml that cannot be read, whoever notices it."""

from perpetuum.errors import Unreadable
from perpetuum.harness.desk import Ask, escalate, recover
from perpetuum.harness.project import Project

KEY = "schedule"


def escalate_broken(project: Project, error: Unreadable) -> None:
    ask = Ask(
        background="schedule.yaml cannot be read.",
        impact="No run of this project starts until it can. Its timer and other projects are as they were.",
        evidence=str(error),
        recommendation=f"Mend the file, and check it with `perpetuum project next {project.id}`.",
        decision="None. This closes by itself once the file reads again.",
    )
    escalate(project, ask, key=KEY)


def recover_mended(project: Project) -> None:
    recover(project, KEY, "schedule.yaml reads again.")
