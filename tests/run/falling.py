"""Puppets whose clients fail. Beside its commands, a part may yield a Cause, a Fault or BUSY."""

from perpetuum.agents.signals import Cause, Fault
from perpetuum.harness.runtime.counts import Counts
from perpetuum.run.keeper.loop import Keeper
from tests.run.puppets import WAIT, PuppetCrew

BUSY = object()  # a turn that never ends


class FallingCrew(PuppetCrew):
    """`faults` has, by role and client, the cause that meets such an agent in its first turn.

    A stand-in for a parent goes on where the first was, with the message in its prompt, as it is told to.
    """

    def __init__(self, shop, run_folder, parts, faults):
        super().__init__(shop, run_folder, parts)
        self.faults, self.started = faults, []

    def start(self, launch):
        earlier, role = self._playing.get(launch.name), launch.variables["PERPETUUM_ROLE"]
        super().start(launch)
        self.started.append(launch)
        if cause := self.faults.get((role, launch.client)):
            self._playing[launch.name] = (each for each in [cause])
        elif earlier and "Its agents are yours" in launch.prompt:
            self._playing[launch.name] = earlier
            self._due[launch.name] = launch.prompt.partition("as far as that is not done:\n")[2]

    def _play(self, name, heard):
        part = self._playing[name]
        move = next_move(part, heard)
        if isinstance(move, Cause | Fault):
            self._signals.append(
                move if isinstance(move, Fault) else Fault(name, move, f"it has met: {move}")
            )
        elif move is not BUSY:
            self._playing[name] = (each for each in [move])
            super()._play(name, None)
            self._playing[name] = part

    def counts(self, name):
        return {f"of-{self.launches[name].client}": Counts(output=1)} if name in self.launches else {}


def next_move(part, heard):
    try:
        return part.send(heard)
    except StopIteration:
        return WAIT


def play(shop, faults, **parts):
    context = shop.context()
    crew = FallingCrew(shop, context.folder, parts, faults)
    return Keeper(context, crew).keep(), crew
