"""Whole runs in this process, with real clients in the roles that a test is about and puppets in the rest."""

from functools import partial

from perpetuum.agents.crew import Crew
from perpetuum.run.keeper.loop import Keeper
from perpetuum.secrecy.known import mask_secrets
from tests.run.puppets import PuppetCrew


class MixedCrew(Crew):
    def __init__(self, shop, context, real, parts):
        mask = partial(mask_secrets, shop.project)
        super().__init__(context.socket, context.folder, stall_after=context.team.stall_after, mask=mask)
        self._real, self.puppets = real, PuppetCrew(shop, context.folder, parts)

    def start(self, launch):
        is_real = launch.variables["PERPETUUM_ROLE"] in self._real
        return super().start(launch) if is_real else self.puppets.start(launch)

    def send(self, name, message_id, text):
        (self.puppets if name in self.puppets.launches else super()).send(name, message_id, text)

    def poll(self):
        return [*super().poll(), *self.puppets.poll()]

    def stop(self, name, *, keep_scratch=False):
        super().stop(name, keep_scratch=keep_scratch)
        self.puppets.stop(name)

    def counts(self, name):
        return {} if name in self.puppets.launches else super().counts(name)


def play_with_clients(shop, *real, **parts):
    """One run of a `scripted` shop, with clients in the `real` roles. Returns its record and the puppets."""
    context = shop.context()
    crew = MixedCrew(shop, context, real, parts)
    record = Keeper(context, crew).keep()
    assert not shop.processes()
    return record, crew.puppets
