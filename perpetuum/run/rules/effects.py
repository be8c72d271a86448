"""What the rules can ask the keeper to do."""

from msgspec import Struct

from perpetuum.agents.signals import Fault
from perpetuum.run.rules.commands import Request, StartJob, Wait
from perpetuum.run.rules.state import Agent
from perpetuum.work.checks.result import Check


class ClaimStory(Struct, frozen=True):
    story: str
    approved: bool = False  # only to land it


class StartAgent(Struct, frozen=True):
    agent: Agent
    request: Request | None = None  # the parent's, which is answered with the name


class End(Struct, frozen=True):
    agent: str


class Enqueue(Struct, frozen=True):
    agent: str
    number: int
    text: str


class Deliver(Struct, frozen=True):
    agent: str
    numbers: tuple[int, ...]


class Confirm(Struct, frozen=True):
    agent: str
    numbers: tuple[int, ...]


class Answer(Struct, frozen=True):
    request: Request
    text: str
    status: int = 0  # the command's exit code


class ShowScreen(Struct, frozen=True):
    request: Request
    agent: str


class Prepare(Struct, frozen=True):
    pass


class RunChecks(Struct, frozen=True):
    users_files: tuple[str, ...] = ()
    lands: bool = True  # False before the Validator has accepted


class Complete(Struct, frozen=True):
    round: int
    evidence: str
    checks: tuple[Check, ...]
    account: str = ""  # the Executor's last report


class RecordRejection(Struct, frozen=True):
    round: int
    reason: str
    checks: tuple[Check, ...]
    collided_with: tuple[str, ...] = ()  # then it costs no round
    first_losses: bool = False  # nor does this


class AskHuman(Struct, frozen=True):
    """The rounds are used up: the Story waits, with a question."""

    rounds: int
    reason: str


class AskApproval(Struct, frozen=True):
    """Accepted work loses old tests or changes protected files: the Story waits, with a question."""

    round: int
    evidence: str
    account: str


class AskAboutBase(Struct, frozen=True):
    """The checks are red without the Story too: it waits, and so does the project."""

    reason: str


class Escalate(Struct, frozen=True):
    """The Story waits, with an escalation."""

    problem: str


class Park(Struct, frozen=True):
    wait: Wait


class RunTry(Struct, frozen=True):
    """Answer the rules with TryBegan, or with JobStarted if it runs as a job."""

    request: Request
    agent: Agent
    idea: str


class LaunchJob(Struct, frozen=True):
    """Answer the request with its id, and the rules with JobStarted."""

    request: Request
    agent: Agent
    command: StartJob


class EndJob(Struct, frozen=True):
    request: Request
    job: str


class AwaitJobs(Struct, frozen=True):
    """The Story waits until its last job has ended."""

    words: tuple[tuple[str, str], ...]  # its agents' last, each after the agent's name


class Alarm(Struct, frozen=True):
    """A fault that is the machine's or the account's, and would meet any replacement too."""

    fault: Fault


class Survey(Struct, frozen=True):
    """Read the Stories as they now stand, and answer with Surveyed."""


class Explored(Struct, frozen=True):
    """The project as it now stands needs no Explorer."""


class KeepReport(Struct, frozen=True):
    """A worker's report on its task of a delivery, for the reviewer and the human."""

    task: str
    text: str


class Log(Struct, frozen=True):
    line: str


# These end the agents' work on the Story.
Settling = Complete | AskAboutBase | AskHuman | AskApproval | Escalate | Park | AwaitJobs
# These need a claimed Story.
StoryEffect = Prepare | RunChecks | RecordRejection | KeepReport | LaunchJob | Settling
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
    | Log
    | StoryEffect
    | EndJob
    | RunTry
)
