"""A review on Label Studio: one project, shared by the team, with a task for each dispute."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any
from xml.etree.ElementTree import Element, SubElement, fromstring, indent, tostring

from judgekit.annotation.disputes import CONSENSUS, HOW_TO_SETTLE, REASON, Dispute
from judgekit.annotation.label_studio import form
from judgekit.annotation.label_studio.projects import Projects, reference_to
from judgekit.annotation.rounds import TEAM, Fetched, Round, Task
from judgekit.errors import listing, quote
from judgekit.report.blocks import printable
from judgekit.report.wording import confused

_ASIDE = "font-size: 14px; font-weight: normal; line-height: 1.5; opacity: 0.7; margin: 6px 0"


class ReviewProject(Projects):
    """The project in which a round's disputes are settled, with everyone's labels in sight."""

    _disputes: Mapping[str, Dispute]

    def send(self, disputes: Sequence[Dispute]) -> str:
        """Upload the disputes that the project lacks, and return the page to settle them on."""
        self._disputes = {dispute.id: dispute for dispute in disputes}
        tasks = [
            Task(id=dispute.id, annotator=TEAM, item=dispute.item.item, purpose="adjudicate")
            for dispute in disputes
        ]
        _, page = self.push(TEAM, tasks)
        self._round.save()
        return page

    def add_consensus(self, fetched: Fetched) -> None:
        """Add what has been submitted. An adjudicator's answer goes by who really gave it."""
        tasks = {task.id: task for task in self._round.review}
        for token, exported in self._exported(TEAM):
            if not (task := tasks.get(token)):
                continue
            for annotation in (a for a in exported["annotations"] if not a["was_cancelled"]):
                chosen = form.values(annotation["result"], CONSENSUS, "choices")
                allowed = self._round.questions[task.criterion].answers
                if len(chosen) != 1 or chosen[0] not in allowed:
                    entry = listing(map(quote, chosen)) or "nothing"
                    fetched.refused.append(f"the consensus on {quote(task.item)} is {entry}")
                    continue
                reason = "\n".join(form.values(annotation["result"], REASON, "text"))
                answer = task.answer(chosen[0], reason, at=annotation["updated_at"])
                account = annotation.get("updated_by") or annotation.get("completed_by")
                if task.by != TEAM and (author := self._name(account)):
                    answer = answer.model_copy(update={"by": author})
                fetched.answers.append(answer)

    @cached_property
    def _existing(self) -> dict[str, list[Any]]:
        known, description = self._round.plan.review_project, self._description(TEAM)
        own = (p for p in self._listed if p.description == description or reference_to(p) == known)
        return {TEAM: list(own)}

    def _description(self, annotator: str) -> str:
        return f"It shows everyone's labels. Review of round {self._round.id}."

    def _create(self, annotator: str) -> Any:
        project = self._new_project(annotator, "Review", _form(self._round))
        self._round.plan.review_project = reference_to(project)
        return project

    def _fields(self, task: Task, *, left: int) -> dict[str, Any]:
        dispute, rubric = self._disputes[task.id], self._round.rubric
        name, question = dispute.criterion, dispute.question
        choices = form.choices(form.meanings(question), form.hotkeys(question.answers))
        texts = {
            "heading": f"Item {dispute.item.item}: {confused(dispute.levels)}",
            "opinions": dispute.opinions_text,
            "question": f"{name}: {question.question}" if name else question.question,
            "guidance": (rubric.standalone(question) if name else question).guidance,
        }
        # Unlike an annotator, the team sees the candidates in the order that the labels refer to.
        context = [dispute.item.context.get(t, "") for t in self._round.plan.presentation.context]
        item = form.fields(rubric, task.id, dispute.item.slots, context=context)
        return {
            **{key: value for key, value in item.items() if key != form.LEFT},
            **{key: printable(text) for key, text in texts.items()},
            "choices": choices,
        }


def _form(round_: Round) -> str:
    """Return the annotators' form, with the labels and a consensus in place of their answer.

    The question and its choices come with each task, so that one form serves every criterion.
    """
    root = fromstring(form.form(round_.rubric, round_.plan.presentation))
    (panel,) = root.iterfind(".//View[@className='jk-answer']")
    panel[:] = []
    _add_field(panel, "heading", "font-size: 16px; font-weight: 600; margin: 16px 0 6px")
    _add_field(panel, "opinions").set("className", "jk-text")
    _add_field(panel, "question", "font-size: 16px; font-weight: 600; margin: 16px 0 6px")
    SubElement(
        panel,
        "Choices",
        name=CONSENSUS,
        toName="text_1",
        value="$choices",
        choice="single-radio",
        required="true",
        requiredMessage="Choose the consensus, or skip this item.",
    )
    form.add_text_box(panel, REASON, "Reason", rows=3)
    SubElement(panel, "Header", value=HOW_TO_SETTLE, style=_ASIDE)
    _add_field(panel, "guidance", "font-size: 14px; white-space: pre-wrap")
    indent(root)
    return tostring(root, encoding="unicode")


def _add_field(parent: Element, name: str, style: str = "") -> Element:
    box = SubElement(parent, "View", style=style)
    SubElement(box, "Text", name=name, value=f"${name}")
    return box
