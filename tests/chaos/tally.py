"""What a storm has come through."""

from collections import Counter, defaultdict

from perpetuum.harness.runtime.jobs import read_jobs
from perpetuum.harness.runtime.state import read_events
from perpetuum.harness.stories.record import read_record
from perpetuum.run.gate import REQUESTED

_TRIGGERS = {REQUESTED: "by request", "a job has ended": "by a job's end"}


class Tally(defaultdict):
    """Counters, by their titles."""

    def __init__(self):
        super().__init__(Counter)

    def count_up(self, world):
        """Count anew what the projects have recorded."""
        self["Executors' slips"] = Counter(list(world.executor.made.values()))
        for title in ("Verdicts", "Runs", "Runs started", "Jobs", "Acts of the user"):
            self[title] = Counter()
        for user in world.users:
            events = list(read_events(user.shop.project))
            verdicts = [each for id in user.stories for each in read_record(user.shop.project, id).verdicts]
            self["Verdicts"].update("accepted" if each.accepted else "rejected" for each in verdicts)
            self["Runs"].update(event["outcome"] for event in events if event["event"] == "run_ended")
            self["Runs started"].update(
                _TRIGGERS.get(event["trigger"], "by a tick")
                for event in events
                if event["event"] == "run_started"
            )
            self["Jobs"].update(str(job.state) for job in read_jobs(user.shop.project))
            self["Acts of the user"].update(
                {
                    "commits": len(user.commits) - user.commits_before,
                    "Stories": len(user.stories),
                    "instructions": len(user.instructions),
                    "replies": user.replies,
                }
            )

    def __str__(self):
        return "\n".join(
            f"{title}: {counts.total()} ({', '.join(f'{n} {name}' for name, n in counts.most_common())})"
            for title, counts in self.items()
        )
