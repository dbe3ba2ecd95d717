"""What ``round review`` returns: its JSON, its summary and the page of disputes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from judgekit.annotation.disputes import Dispute, by_levels
from judgekit.annotation.label_studio.form import display, meanings
from judgekit.annotation.results import RoundResult
from judgekit.data.rubric import Rubric
from judgekit.errors import plural
from judgekit.report.blocks import Block, Case, Cases, Note, Section, Table, Title
from judgekit.report.numbers import percent
from judgekit.report.result import plain
from judgekit.report.wording import confused

#: With more examples than this, the user is told that they can choose among them.
_MANY_EXAMPLES = 20
#: The most groups of disputes that the summary lists for one question.
_MAX_GROUPS = 10
_TO_RELABEL = (
    "If these show a gap in the guidance, edit the rubric. A round that is drawn from this one "
    "with --relabel will say whether agreement rose."
)


@dataclass(frozen=True, kw_only=True)
class ExamplesAdded:
    """The settled items that were added to a rubric's file."""

    file: Path
    added: int
    #: The number of examples that the rubric has with them.
    total: int
    #: Those left out: positives where the rubric wants evidence, and any that it labels otherwise.
    lack_evidence: int
    differing: int


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ReviewResult(RoundResult):
    """A round's disputes, the page that shows them, and where they can be settled."""

    #: In the order of the page.
    disputes: Sequence[Dispute]
    #: For each question, the number of items with labels from two annotators or more.
    compared: Mapping[str, int]
    page: Path
    #: The sheets, or the page of the project, in which to record a consensus.
    record_at: Sequence[str]
    examples: ExamplesAdded | None
    #: The number of tasks that annotators have yet to do.
    waiting: int

    @property
    def settled(self) -> int:
        return _count_settled(self.disputes)

    def disputes_on(self, criterion: str) -> list[Dispute]:
        return [dispute for dispute in self.disputes if dispute.criterion == criterion]

    def figures(self) -> Mapping[str, object]:
        added = self.examples
        return {
            "round": self.name,
            "disputed": len(self.disputes),
            "settled": self.settled,
            "page": str(self.page),
            "record_at": self.record_at,
            "examples": added and {**vars(added), "file": str(added.file)},
        }

    def content(self, *, show_text: bool) -> dict[str, Any]:
        parts = {
            name: _question_json(self.disputes_on(name), compared, show_text=show_text)
            for name, compared in self.compared.items()
        }
        whole = super().content(show_text=show_text)
        return whole | plain(parts.get("", {"per_criterion": parts}))

    def findings(self) -> Sequence[Block]:
        counts = f"{plural(len(self.disputes), 'disagreement')}, {self.settled:,} settled"
        title = Title(f"Review of round {self.name}", counts)
        agreed = Note("The annotators agree on every item that they share.")
        notes = [
            "The independent labels are frozen: a label that is changed from here on is kept as a "
            "revision, and does not move the human ceiling."
        ]
        if self.record_at and self.settled < len(self.disputes):
            notes.append(f"Record each consensus, with its reason, in {', '.join(self.record_at)}")
        if added := self.examples:
            notes.append(
                f"Added {plural(added.added, 'example')} to {added.file}, which has "
                f"{added.total:,}. A judge with that rubric is not scored on those items."
            )
        return [title, _groups_table(self) if self.disputes else agreed, *map(Note, notes)]

    def terminal_blocks(self, *, show_text: bool) -> list[Block]:
        blocks = super().terminal_blocks(show_text=show_text)
        blocks.append(Note(f"The page of disputed items is {self.page}"))
        if self.disputes and self.settled == len(self.disputes):
            blocks.append(Note(_TO_RELABEL))
        return blocks

    def _report(self, *, show_text: bool) -> list[Block]:
        """The page is for the team, so it has the items and none of the commands."""
        return [*self.blocks(show_text=show_text), *_page(self, show_text=show_text)]

    @property
    def next_step(self) -> str:
        if self.settled < len(self.disputes):
            return f"settle the rest, and run {self.step('review')}"
        if self.waiting:
            return f"wait for the rest, and run {self.step('status')}"
        return self.step("close")


def _count_settled(disputes: Sequence[Dispute]) -> int:
    return sum(dispute.settlement is not None for dispute in disputes)


def _question_json(
    disputes: Sequence[Dispute], compared: int, *, show_text: bool
) -> dict[str, object]:
    groups = [
        {"levels": levels, "items": [_dispute_json(each, show_text=show_text) for each in group]}
        for levels, group in by_levels(disputes).items()
    ]
    counts = {"compared": compared, "disputed": len(disputes), "settled": _count_settled(disputes)}
    return {**counts, "groups": groups}


def _dispute_json(dispute: Dispute, *, show_text: bool) -> dict[str, object]:
    settled = dispute.settlement
    return {
        "item": dispute.item.item,
        **{
            key: {each.who: {"label": each.label, "comment": each.comment} for each in opinions}
            for key, opinions in (("labels", dispute.labels), ("revised", dispute.revisions))
        },
        "settled": settled
        and {
            "label": settled.label,
            "how": settled.how,
            "by": settled.by,
            "reason": settled.reason,
        },
        **({"text": dispute.item.slots} if show_text else {}),
    }


def _groups_table(result: ReviewResult) -> Table:
    rows, unlisted = [], 0
    for name, compared in result.compared.items():
        groups = list(by_levels(result.disputes_on(name)).items())
        unlisted += len(groups[_MAX_GROUPS:])
        rows += [
            [
                *([name] if name else []),
                confused(levels),
                f"{len(group):,} of {compared:,} ({percent(len(group) / compared)})",
                f"{_count_settled(group):,}",
            ]
            for levels, group in groups[:_MAX_GROUPS]
        ]
    header = [*(["criterion"] if result.round.rubric.criteria else []), "levels confused", "items"]
    caption = f"And {plural(unlisted, 'smaller group')}." if unlisted else ""
    return Table("", [*header, "settled"], rows, caption)


def _page(result: ReviewResult, *, show_text: bool) -> list[Block]:
    """Give each question that has disputes a section: its guidance, and then its groups."""
    sections: list[Block] = []
    for name, question in result.round.questions.items():
        groups = [
            Cases(
                f"{confused(levels)}: {plural(len(group), 'item')}",
                [_case(dispute, show_text=show_text) for dispute in group],
                scrolls=False,
            )
            for levels, group in by_levels(result.disputes_on(name)).items()
        ]
        if groups:
            title = f"{name}: {question.question}" if name else question.question
            asked = result.round.rubric.standalone(question) if name else question
            sections.append(Section(title, [*_guidance(asked), *groups]))
    return sections


def _guidance(question: Rubric) -> list[Block]:
    paragraphs = [f"{level}: {meaning}" for level, meaning in meanings(question) if meaning]
    paragraphs += filter(None, question.guidance.split("\n\n"))
    folded = Section("What the annotators were told", list(map(Note, paragraphs)), "folded")
    return [folded] if paragraphs else []


def _case(dispute: Dispute, *, show_text: bool) -> Case:
    texts = {title: dispute.item.slots[slot] for slot, title in dispute.question.slots.items()}
    state = "settled" if dispute.settlement else "open"
    if not show_text:
        return Case(dispute.item.item, state, {}, dispute.opinions)
    context = {title: display(text) for title, text in dispute.item.context.items() if text}
    return Case(dispute.item.item, state, texts, dispute.opinions, context)


def review_warnings(disputes: Sequence[Dispute], added: ExamplesAdded | None) -> list[str]:
    """Return warnings about consensus labels with no reason, and about the examples."""
    warnings = []
    unexplained = sum(
        each.how in ("consensus", "informed adjudication") and not each.reason
        for dispute in disputes
        if (each := dispute.settlement)
    )
    if unexplained:
        warnings.append(f"No reason is recorded for {plural(unexplained, 'settled label')}.")
    if added and added.lack_evidence:
        warnings.append(
            f"Left {plural(added.lack_evidence, 'positive item')} out of the examples, since this "
            "rubric's need a type or a quote. Add those by hand."
        )
    if added and added.differing:
        warnings.append(
            f"{added.file} already has {added.differing:,} of these as an example "
            "with another label. That was left as it is."
        )
    if added and added.added > _MANY_EXAMPLES:
        warnings.append(
            "Every example lengthens each prompt, and takes a hard item out of the judge's test. "
            "--items chooses a few."
        )
    return warnings
