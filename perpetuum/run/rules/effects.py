"""What the rules can ask the keeper to do."""

from dataclasses import dataclass

from perpetuum.agents.signals import Fault
from perpetuum.run.rules.commands import Request, StartJob, Wait
from perpetuum.run.rules.state import Agent
from perpetuum.work.checks.result import Check


@dataclass(frozen=True)
class ClaimStory:
    story: str
    approved: bool = False  # only to land it


@dataclass(frozen=True)
class StartAgent:
    agent: Agent
    request: Request | None = None  # the parent's, which is answered with the name


@dataclass(frozen=True)
class End:
    agent: str


@dataclass(frozen=True)
class Enqueue:
    agent: str
    number: int
    text: str


@dataclass(frozen=True)
class Deliver:
    agent: str
    numbers: tuple[int, ...]


@dataclass(frozen=True)
class Confirm:
    agent: str
    numbers: tuple[int, ...]


@dataclass(frozen=True)
class Answer:
    request: Request
    text: str
    status: int = 0  # the command's exit code


@dataclass(frozen=True)
class ShowScreen:
    request: Request
    agent: str


@dataclass(frozen=True)
class Prepare:
    pass


@dataclass(frozen=True)
class RunChecks:
    users_files: tuple[str, ...] = ()
    lands: bool = True  # False before the Validator has accepted


@dataclass(frozen=True)
class Complete:
    round: int
    evidence: str
    checks: tuple[Check, ...]
    account: str = ""  # the Executor's last report


@dataclass(frozen=True)
class RecordRejection:
    round: int
    reason: str
    checks: tuple[Check, ...]
    collided_with: tuple[str, ...] = ()  # then it costs no round
    first_losses: bool = False  # nor does this


@dataclass(frozen=True)
class AskHuman:
    """The rounds are used up: the Story waits, with a question."""

    rounds: int
    reason: str


@dataclass(frozen=True)
class AskApproval:
    """Accepted work loses old tests or changes protected files: the Story waits, with a question."""

    round: int
    evidence: str
    account: str


@dataclass(frozen=True)
class AskAboutBase:
    """The checks are red without the Story too: it waits, and so does the project."""

    reason: str


@dataclass(frozen=True)
class Escalate:
    """The Story waits, with an escalation."""

    problem: str


@dataclass(frozen=True)
class Park:
    wait: Wait


@dataclass(frozen=True)
class RunTry:
    """Answer the rules with TryBegan, or with JobStarted if it runs as a job."""

    request: Request
    agent: Agent
    idea: str


@dataclass(frozen=True)
class LaunchJob:
    """Answer the request with its id, and the rules with JobStarted."""

    request: Request
    agent: Agent
    command: StartJob


@dataclass(frozen=True)
class EndJob:
    request: Request
    job: str


@dataclass(frozen=True)
class AwaitJobs:
    """The Story waits until its last job has ended."""

    words: tuple[tuple[str, str], ...]  # its agents' last, each after the agent's name


@dataclass(frozen=True)
class Alarm:
    """A fault that is the machine's or the account's, and would meet any replacement too."""

    fault: Fault


@dataclass(frozen=True)
class Survey:
    """Read the Stories as they now stand, and answer with Surveyed."""


@dataclass(frozen=True)
class Explored:
    """The project as it now stands needs no Explorer."""


@dataclass(frozen=True)
class KeepReport:
    """A worker's report on its task of a delivery, for the reviewer and the human."""

    task: str
    text: str


@dataclass(frozen=True)
class Log:
    line: str


StoryEffect = (
    Prepare | RunChecks | AskAboutBase | Complete | RecordRejection | AskHuman | AskApproval | Escalate | Park
)
JobEffect = LaunchJob | EndJob | AwaitJobs
Effect = (
    ClaimStory
    | StartAgent
    | End
    | Enqueue
    | Deliver
    | Confirm
    | Answer
    | ShowScreen
    | Alarm
    | Survey
    | Explored
    | KeepReport
    | Log
    | StoryEffect
    | JobEffect
    | RunTry
)
