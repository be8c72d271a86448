"""What is measured on the commit that would land, once its checks have passed."""

from contextlib import suppress
from dataclasses import dataclass, field, replace

from perpetuum.errors import Refused
from perpetuum.harness.stories.measurements import Measurement, describe_figures
from perpetuum.harness.stories.story import Story
from perpetuum.harness.team.settings import Team
from perpetuum.work.checks.proving import NeedsHuman, Prover
from perpetuum.work.metrics.bench import BaseFailed, Bench
from perpetuum.work.metrics.guards import pass_guards
from perpetuum.work.metrics.reading import MeasurementFailed
from perpetuum.work.metrics.rule import Finding, judge_final
from perpetuum.work.metrics.search import Searcher
from perpetuum.work.workspaces.base import Workspace


@dataclass
class LandingMetrics:
    """The metrics of one claimed Story. The same content is not measured twice."""

    workspace: Workspace
    prover: Prover
    team: Team
    story: Story
    figures: tuple[Measurement, ...] = ()  # of the last commit that passed
    _passed: dict[str, tuple[Measurement, ...]] = field(default_factory=dict)

    def require(self, base: str, commit: str) -> None:
        """Refuse a commit that makes a guard worse, or that lacks the gain which its Story is for."""
        if not base:  # The first commit of a repository has nothing to be worse than.
            return
        trees, bench = self._trees(base, commit), Bench(self.workspace.project, self.prover)
        if trees not in self._passed:
            gain = [self._gain(base, commit)] if self.story.improve else []
            metrics = {name: each for name, each in self.team.metrics.items() if name != self.story.improve}
            metrics = metrics if bench.records.changed_files(base, commit) else {}
            figures = [*gain, *pass_guards(bench, metrics, base, commit)]
            for name, metric in metrics.items():
                if not (metric.guard or metric.job):
                    with suppress(MeasurementFailed, NeedsHuman):  # It is only for the chart.
                        figures.append(bench.measure(name, metric, commit, base))
            self._passed[trees] = tuple(figures)
        self.figures = self._passed[trees]

    def _gain(self, base: str, commit: str) -> Measurement:
        searcher = Searcher.of(self.workspace, self.team, self.story, self.prover.runner)
        search = searcher.read()
        if not search.final:
            raise Refused(
                f"The search for a better {searcher.name} has not ended. It goes on with "
                "`perpetuum story try` until the keeper says that it has."
            )
        searcher.require_best(search)
        searcher.refuse_edited_yardstick(base, commit)
        if search.best == search.base and self.workspace.records.changed_files(base, commit):
            raise Refused(f"No try was kept, so nothing may land. Run `git reset --hard {search.base[:12]}`.")
        is_measured = self._trees(base, commit) == self._trees(search.base, search.best)
        if is_measured or search.best == search.base or searcher.metric.job:
            return search.final
        try:  # The target has moved, and may have brought the same gain, or undone it.
            finding, figures = searcher.compare(base, commit, judge_final)
        except BaseFailed as error:
            raise NeedsHuman(f"The metric {searcher.name} fails on the target itself: {error}") from None
        if finding is not Finding.GAIN:
            raise Refused(
                f"With the target's new commits the gain is gone: {describe_figures(figures)}. Mend that, or "
                f"else run `git reset --hard {base[:12]}`. Then run `perpetuum story try --idea TEXT`."
            )
        return replace(searcher.with_counts(search, figures), kept=search.final.kept)

    def _trees(self, *commits: str) -> str:
        return self.workspace.records.git("rev-parse", *(f"{commit}^{{tree}}" for commit in commits))
