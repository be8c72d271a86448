"""What the notifications say, in the project's language."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from urllib.parse import quote

from perpetuum.formats.markdown import one_line
from perpetuum.formats.text import clipped
from perpetuum.harness.desk.actions import reply_command
from perpetuum.harness.desk.items import LABELS, OPTIONS, Item, ItemKind
from perpetuum.harness.home import Project
from perpetuum.i18n import N_, translate
from perpetuum.notify.messages import Button, Message
from perpetuum.run.announce.ledger import Notice, Offer

PART_CHARACTERS = 700
# So that every answer that a button offers is in the notification, in Chinese too.
_CHOICE_CHARACTERS = 180
_LABEL_CHARACTERS = 30
_MOST_REVIEWS = 10
_TITLES = {
    ItemKind.QUESTION: N_("{project} asks: {title}"),
    ItemKind.ESCALATION: N_("{project} needs help: {title}"),
}
_TAPPED = {
    ItemKind.QUESTION: N_("{project}: {id} is answered"),
    ItemKind.ESCALATION: N_("{project}: {id} is resolved"),
}


@dataclass(frozen=True)
class Wording:
    project: Project
    language: str
    public_url: str | None

    def item(self, item: Item, offer: Offer | None = None) -> Message:
        item = item.shown_in(self.language)
        parts = (asdict(item.ask) if item.ask else {}) | dict(zip(OPTIONS, item.options, strict=False))
        # A phone shows the first lines only, so the decision leads.
        leading = [name for name in ("decision", "recommendation", *OPTIONS) if name in parts]
        sizes = dict.fromkeys(leading, _CHOICE_CHARACTERS if item.options else PART_CHARACTERS)
        sizes |= {name: PART_CHARACTERS for name in parts if name not in leading}
        texts = [
            f"{LABELS[name][self.language]}: {clipped(parts[name], size)}" for name, size in sizes.items()
        ]
        texts = texts or [clipped(item.prose, PART_CHARACTERS)]
        link = self._link("inbox", anchor=f"item-{self.project.id}-{item.id}")
        texts.insert(len(leading) or 1, "\n".join(filter(None, [link, reply_command(self.project, item)])))
        texts.append(" · ".join([item.id, *item.stories]))
        place = link or f"{self.project.folder / item.kind.file} ({item.id})"
        rest = self._gettext("The whole text: {place}", place=place)
        if len(item.prose) > PART_CHARACTERS or any(len(parts[name]) > size for name, size in sizes.items()):
            texts.append(rest)
        title = self._gettext(_TITLES[item.kind], title=item.title)
        buttons = self._buttons(item, offer) if offer else ()
        return Message(title, "\n\n".join(texts), rest, link, buttons, offer.nonce if offer else "")

    def report(self, notice: Notice) -> Message:
        link = self._link("reports")
        reviews = [
            self._gettext("Review {story}: {link}", story=story, link=self._link(f"stories/{story}"))
            for story in notice.reviews[:_MOST_REVIEWS]
        ]
        body = "\n".join([link, *reviews, "", notice.body]) if link else notice.body
        place = link or self.project.reports_folder / "latest.md"
        return Message(notice.title, body, self._gettext("The whole text: {place}", place=place), link)

    def confirmation(self, item: Item, offer: Offer, answer: str) -> Message:
        """What a tap has done, or why it came too late."""
        taken = one_line(item.reply) == one_line(answer)
        title = _TAPPED[item.kind] if taken else N_("{project}: {id} was closed before your tap")
        body = "\n\n".join(filter(None, [item.title, clipped(item.reply or item.note, PART_CHARACTERS)]))
        return Message(self._gettext(title, id=item.id), body or item.id, sequence=f"{offer.nonce}-tapped")

    def answers(self, item: Item) -> tuple[str, ...]:
        """One for each button. A question in free prose has none."""
        if item.kind is ItemKind.ESCALATION:
            return (self._gettext("Fixed"),)
        return (item.ask.recommendation, *item.options) if item.ask and item.ask.recommendation else ()

    def _buttons(self, item: Item, offer: Offer) -> tuple[Button, ...]:
        labels: Sequence[str] = offer.answers
        if item.kind is ItemKind.QUESTION:
            labels = [self._gettext("Follow the recommendation"), *offer.answers[1:]]
        return tuple(
            Button(clipped(one_line(label), _LABEL_CHARACTERS), offer.reply(number))
            for number, label in enumerate(labels)
        )

    def _link(self, page: str, *, anchor: str = "") -> str:
        """Without the board's token: the service's operator can read it."""
        path = quote(f"/projects/{self.project.id}/{page}") + f"#{quote(anchor)}" * bool(anchor)
        return self.public_url + path if self.public_url else ""

    def _gettext(self, message: str, /, **values: object) -> str:
        return translate(self.language, message, project=self.project.id, **values)
