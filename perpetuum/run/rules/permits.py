"""Which commands an agent may give now. Each refusal says what it may do instead."""

from perpetuum.errors import Refused
from perpetuum.roles import BUILDERS, CHILDREN, WORKERS, Role, parse_role
from perpetuum.run.rules.commands import Start
from perpetuum.run.rules.events import BacklogSummary
from perpetuum.run.rules.state import Agent, Run

MAX_REPLACEMENTS = 3
MAX_WORKERS = 5
# Far beyond honest work. Without it, two agents could wake each other for ever.
MAX_EXCHANGES = 100
_REVIEW_ROUNDS = 3
_WAIT = "End your turn: you will be woken."
_PARK = "run `perpetuum escalate`, then `perpetuum story wait --waiting-on control`"


def caller(run: Run, name: str) -> Agent:
    if (agent := run.find(name)) is None or not agent.alive:
        raise Refused(f"{name} is no living agent of this run. End your turn.")
    return agent


def child(run: Run, parent: Agent, name: str) -> Agent:
    """The child of that name, or the parent's only child of that role."""
    children = run.children(parent)
    wanted = "orchestrator" if name == Role.EXECUTOR and run.delivery else name
    matches = [each for each in children if wanted in (each.name, each.role)]
    candidates = [each for each in matches if each.alive] or matches[-1:]
    if len(candidates) > 1:
        raise Refused(f"You have several of that role. Name one: {_names(candidates)}.")
    if candidates:
        return candidates[0]
    if living := [each for each in children if each.alive]:
        raise Refused(f"{name} is not your child. Yours: {_names(living)}.")
    raise Refused(f"{name} is not your child, and you have none. To reach your parent, use `agent report`.")


def start(run: Run, parent: Agent, command: Start, backlog: BacklogSummary) -> Agent:
    """The child that this command starts."""
    role = _role(run, parent, parse_role(command.role))
    story = command.story or run.story
    if run.story not in (None, story):
        raise Refused(f"This run serves {run.story}, and a run serves one Story. The next run takes {story}.")
    if role in WORKERS:
        _permit_worker(run, role, command.task)
    elif command.task:
        raise Refused("--task is for an Orchestrator's workers. Leave it out.")
    elif role is Role.EXPLORER:
        _permit_explorer(run, parent, backlog)
    elif role is Role.STORY_SUPERVISOR:
        _permit_story_supervisor(run, story, backlog)
    else:
        _require_unsettled(run)
    _permit_replacement(run, parent, role, command.task)
    number = 1 + sum(agent.role is role for agent in run.agents)
    serves = None if role is Role.EXPLORER and not run.story else story
    return Agent(f"{role}-{number}", role, parent.name, serves, command.task, command.brief)


def send(run: Run, agent: Agent) -> None:
    if agent.role in BUILDERS and run.checking is not None:
        raise Refused(
            "The checks are running on its work, so it must change nothing now. End your turn: you will hear "
            "the result. Then send this again, or if the Story is done, give it to the Explorer."
        )
    if not agent.alive:
        raise Refused(f"{agent.name} has ended. If its work is still needed, use `agent start {agent.role}`.")
    if agent.exchanges >= MAX_EXCHANGES:
        raise Refused(f"You and {agent.name} have exchanged {MAX_EXCHANGES} messages. Stop it, and decide.")


def word_for_builder(run: Run) -> None:
    """In a lean run, what is sent to a Story Supervisor that has not started goes to the Executor."""
    if run.settled or (run.checking is not None and not run.before_verdict):
        state = run.settled or "accepted, and its checks are running"
        raise Refused(f"{run.story} is already {state}. Put what is left into a new Story, and report.")


def stop(run: Run, agent: Agent) -> None:
    if run.lean and agent.role is Role.STORY_SUPERVISOR:
        raise Refused(
            f"The keeper sees {run.story} through. If it should wait, say so and why with "
            "`perpetuum agent send story-supervisor TEXT`."
        )


def by_agent(run: Run, parent: Agent, child: Agent) -> None:
    """What the keeper may start in a lean run, and a supervisor may not."""
    if run.lean and child.role is Role.EXPLORER and parent.role is Role.STORY_SUPERVISOR:
        raise Refused("The keeper starts an Explorer when one is needed. End your turn.")
    if run.lean and child.role is Role.VALIDATOR:
        raise Refused("The keeper starts the Validator, once the checks pass. Use `perpetuum agent report`.")


def report(run: Run, agent: Agent) -> None:
    if agent.reported and agent.exchanges >= MAX_EXCHANGES:
        raise Refused("Your parent has your report. End your turn.")
    if agent.role is not Role.STORY_SUPERVISOR:
        return
    _require_no_check(run)
    if run.lean:
        return
    if not run.settled:
        raise Refused(
            f"{run.story} is not settled. Have the Validator accept it, or use `perpetuum story wait`. "
            "If a child is at work, end your turn: you will be woken."
        )
    if not (explorers := run.children(agent, Role.EXPLORER)):
        raise Refused("First try an Explorer: `perpetuum agent start explorer --brief TEXT`.")
    if explorers[-1].owes_report:
        raise Refused(f"{explorers[-1].name} has not reported yet. {_WAIT}")


def verdict(run: Run, agent: Agent, story: str) -> None:
    if agent.role is not Role.VALIDATOR:
        instead = (
            "Start or message the Validator, and it will judge."
            if agent.role is Role.STORY_SUPERVISOR
            else "Give your result to your parent with `perpetuum agent report`."
        )
        raise Refused(f"Only the Validator accepts or rejects a Story. {instead}")
    _require_story(run, story)


def acceptance(run: Run, agent: Agent, story: str) -> None:
    verdict(run, agent, story)
    if run.jobs:
        raise Refused(
            f"{story} cannot be accepted while its jobs run: {', '.join(run.jobs)}. End your turn: you or "
            "the next Validator will be asked again. If one is not needed, use `perpetuum job cancel`."
        )
    if busy := [each for each in run.living(*BUILDERS) if each.owes_report and run.expects_event(each)]:
        raise Refused(
            f"{_names(busy)} is still changing the work, so it cannot be accepted yet. Say so with "
            "`perpetuum agent report TEXT`, and you will be asked again."
        )


def wait(run: Run, agent: Agent, story: str, on: str) -> None:
    if agent.role is not Role.STORY_SUPERVISOR:
        raise Refused("Only the Story Supervisor makes a Story wait. Tell it why, with `agent report`.")
    _require_story(run, story)
    if on == "external" and (child := run.at_job_result):  # No job is left whose end would wake the Story.
        raise Refused(f"The jobs of {story} have ended, and {child.name} is at work on that. {_WAIT}")


def start_job(run: Run, agent: Agent) -> None:
    if agent.role not in (Role.EXECUTOR, Role.VALIDATOR):
        instead = "Ask your child to." if agent.role is Role.STORY_SUPERVISOR else "Say so in your report."
        raise Refused(f"Only an Executor or a Validator starts a job. {instead}")
    _require_unsettled(run)
    if agent.exchanges >= MAX_EXCHANGES:
        raise Refused(f"You have been woken {MAX_EXCHANGES} times. Start no more jobs, and report.")


def start_try(run: Run, agent: Agent) -> None:
    if agent.role is not Role.EXECUTOR:
        raise Refused("Only the Executor of an improving Story tries an idea. Say yours in your report.")
    _require_unsettled(run)
    if run.jobs:  # A try that is not kept resets the folder in which they work.
        raise Refused(f"No try starts while the Story's jobs run: {', '.join(run.jobs)}. {_WAIT}")
    if judges := [each for each in run.living(Role.VALIDATOR) if each.owes_report]:
        raise Refused(f"{_names(judges)} is judging the work, so it must not change now. {_WAIT}")


def cancel_job(run: Run, agent: Agent, job: str) -> None:
    """The Project Supervisor acts on the human's word, which may be about any Story."""
    serves = agent.role in (Role.STORY_SUPERVISOR, *BUILDERS, Role.VALIDATOR)
    if agent.role is not Role.PROJECT_SUPERVISOR and not (serves and job in run.jobs):
        raise Refused(f"{job} is no open job of your Story. Yours: {', '.join(run.jobs) or 'none'}.")


def _role(run: Run, parent: Agent, role: Role) -> Role:
    if not (allowed := CHILDREN.get(parent.role, ())):
        raise Refused(f"The {parent.role.label} starts no agents. Do the work, then use `agent report`.")
    if role not in allowed:
        raise Refused(f"The {parent.role.label} cannot start that role. You may start: {', '.join(allowed)}.")
    if role is Role.ORCHESTRATOR and not run.delivery:
        raise Refused(f"{run.story} is no delivery. Start an executor.")
    return Role.ORCHESTRATOR if role in BUILDERS and run.delivery else role


def _permit_story_supervisor(run: Run, story: str | None, backlog: BacklogSummary) -> None:
    if run.settled:
        raise Refused(f"{run.story} is settled, and a run serves one Story. End it with `agent report`.")
    if story is None:
        runnable = ", ".join(backlog.runnable[:5]) or "none"
        raise Refused(f"Name the Story with --story. These can run: {runnable}.")
    if busy := [agent for agent in run.living(Role.EXPLORER) if agent.owes_report]:
        raise Refused(f"{_names(busy)} is still changing the Stories. {_WAIT}")


def _permit_explorer(run: Run, parent: Agent, backlog: BacklogSummary) -> None:
    if parent.role is Role.STORY_SUPERVISOR:
        if not run.settled:
            raise Refused(f"The Explorer comes once {run.story} is done or waiting. Settle it first.")
    elif run.story:
        raise Refused(f"Exploring after {run.story} is its Story Supervisor's job. Use `agent report`.")
    elif backlog.runnable:
        raise Refused(
            f"{backlog.runnable[0]} can run, so no Explorer is needed. "
            f"Use `agent start story-supervisor --story {backlog.runnable[0]}`."
        )
    if any(explorer.report for explorer in run.children(parent, Role.EXPLORER)):
        raise Refused("Your Explorer has had its turn. Finish with `agent report`.")


def _permit_worker(run: Run, role: Role, task: str | None) -> None:
    if not task:
        raise Refused(
            f"Say with --task which {'milestone, or final,' if role is Role.REVIEWER else 'task'} it is for."
        )
    workers = run.living(*WORKERS)
    if len(workers) >= MAX_WORKERS:
        finished = [worker for worker in workers if not worker.owes_report]
        instead = f"Use `agent stop` on one that has finished: {_names(finished)}." if finished else _WAIT
        raise Refused(f"{MAX_WORKERS} workers are open, which is the most. {instead}")
    sharing = [w for w in workers if w.task == task and Role.REVIEWER not in (w.role, role)]
    if sharing:
        raise Refused(
            f"{_names(sharing)} has the worktree of task {task}. Use `agent send`, or stop it first."
        )


def _permit_replacement(run: Run, parent: Agent, role: Role, task: str | None) -> None:
    earlier = [agent for agent in run.children(parent, role) if agent.task == task]
    if living := [agent for agent in earlier if agent.alive]:
        raise Refused(f"You already have {_names(living)}. Use `perpetuum agent send {living[0].name} TEXT`.")
    if len(earlier) >= MAX_REPLACEMENTS + (_REVIEW_ROUNDS if role is Role.REVIEWER else 1):
        parks = parent.role is Role.STORY_SUPERVISOR and not run.settled
        instead = _PARK if parks else "say so with `perpetuum agent report`"
        raise Refused(
            f"The {role.label} has been replaced {MAX_REPLACEMENTS} times, the most. Now {instead}."
        )


def _require_story(run: Run, story: str) -> None:
    if story != run.story:
        raise Refused(f"You serve {run.story}, not {story}. Name that one.")
    _require_unsettled(run)


def _require_unsettled(run: Run) -> None:
    _require_no_check(run)
    if run.settled:
        left = "End your turn." if run.lean else "What is left: an Explorer, then `agent report`."
        raise Refused(f"{run.story} is already {run.settled}. {left}")


def _require_no_check(run: Run) -> None:
    if run.trying:
        raise Refused(f"A try of {run.story} is being measured. {_WAIT}")
    if run.checking is not None:
        hearer = "the keeper acts on the result" if run.lean else "the Story Supervisor will hear"
        raise Refused(f"The checks of {run.story} are running. End your turn: {hearer}.")


def _names(agents: list[Agent]) -> str:
    return ", ".join(agent.name for agent in agents)
