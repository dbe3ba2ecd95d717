"""A round on Label Studio: one project for each annotator."""

from collections.abc import Iterator, Sequence, Set
from functools import cached_property
from typing import Any

from judgekit.annotation.label_studio import form
from judgekit.annotation.presentation import as_stored, shown_rubric, shown_slots
from judgekit.annotation.rounds import Answer, Fetched, Project, Round, Task
from judgekit.data.names import short_names
from judgekit.errors import InputError, listing, quote
from judgekit.formats.gold_set import ADJUDICATED
from judgekit.studio.connection import Connection

#: Characters in one import, well under the server's limit.
_MAX_IMPORT_LENGTH = 20_000_000
#: The fields to list. Asking for the rest would make the server count every project's labels.
_PROJECT_FIELDS = "id,description,created_at,label_config,task_number"


class Projects:
    """A round's projects. Each annotator has their own, so that they see nobody else's labels."""

    def __init__(self, connection: Connection, round_: Round) -> None:
        self._connection, self._round = connection, round_
        self._client: Any = connection.client

    def find_accounts(self, names: Sequence[str]) -> dict[str, InputError]:
        """Find each annotator's account, by address or else by name, and record it in the plan.

        Returns an error for each annotator who has no account, or more than one.
        """
        annotators, addresses, missing = self._round.plan.annotators, self._accounts.values(), {}
        for name in names:
            known = annotators[name]
            matches = [
                address
                for address in addresses
                if (address if known else address.split("@")[0]) == (known or name).casefold()
            ]
            if not (known or matches):  # Labels name two accounts like ann@ as ann.lab and ann.uni.
                matches = [a for a, short in short_names(addresses).items() if short == name]
            if len(matches) == 1:
                annotators[name] = matches[0]
            else:
                accounts = short_names(addresses).values()
                missing[name] = InputError(
                    f"{quote(known or name)} is not the name of one account on "
                    f"{self._connection.url}, which has: {listing(accounts)}",
                    f"{self._connection.invitation_advice()} or, if it is misspelt, "
                    f"correct the address of {name} in {self._round.folder / 'round.toml'}",
                )
        return missing

    def push(self, annotator: str, tasks: Sequence[Task]) -> tuple[int, str]:
        """Upload the tasks that the project lacks. Return their number and the page to label on."""
        projects = self._existing[annotator] or [self._create(annotator)]
        held = [self._uploaded(each.id) if each.task_number else [] for each in projects]
        tokens = {token for own in held for token, _ in own}
        new = [task for task in tasks if task.id not in tokens]
        project, uploaded = projects[0], held[0]
        if self._would_wait(new, [task for task in tasks if task.id in tokens]):
            project = projects[1] if projects[1:] else self._create_for(annotator, ", do first")
            uploaded = held[1] if held[1:] else []
        self._renumber(uploaded, {task.id for task in tasks}, len(new))
        if new:
            for batch in self._batches(new):
                self._connection.import_tasks(project.id, batch)
            if self._client.projects.get(project.id).task_number > len(uploaded) + len(new):
                self._remove_copies(project.id)
        return len(new), f"{self._connection.public_url}/projects/{project.id}/data?labeling=1"

    def _would_wait(self, new: Sequence[Task], waiting: Sequence[Task]) -> bool:
        """Say whether a queue needs these tasks before some that their annotator already has.

        The server hands out a project's tasks in the order of upload, so they need another.
        """
        if not (new and waiting and (queue := self._round.queue)):
            return False
        places = queue.frame["place"]
        ahead, behind = (
            places.reindex([task.item for task in own if task.purpose == "label"])
            for own in (new, waiting)
        )
        return bool(ahead.min() < behind.max())

    def check_forms(self) -> None:
        """Refuse to go on if the choices on a form were edited on the server."""
        if altered := self._altered():
            raise InputError(
                f"the answers on the form of {altered[0]} were changed on the server",
                "Undo that, or pull, delete the project and push again",
            )

    def pull(self) -> Fetched:
        """Export the annotations and drafts of every project."""
        fetched, tasks = Fetched(), {task.id: task for task in self._round.tasks}
        fetched.warnings += [
            f"The answers on the form of {name} were changed on the server."
            for name in self._altered()
        ]
        for name, projects in self._existing.items():
            if not projects and name in self._round.plan.projects:
                fetched.warnings.append(
                    f"The project of {name} is not on {self._connection.url}. The labels that were "
                    "pulled are safe, and round push would send what is left to do."
                )
            for token, exported in self._exported(name):
                if task := tasks.get(token):
                    for annotation in exported["annotations"]:
                        self._add_annotation(fetched, task, annotation)
                    if exported.get("drafts"):
                        fetched.drafts.add(task.id)
        return fetched

    def _exported(self, annotator: str) -> Iterator[tuple[str, Any]]:
        """Yield each task in an annotator's projects with its annotations, after its token."""
        for project in self._existing[annotator]:
            for task in self._connection.export(project.id):
                yield str(task["data"].get(form.TOKEN)), task

    @cached_property
    def _accounts(self) -> dict[int, str]:
        return self._connection.accounts()

    @cached_property
    def _listed(self) -> list[Any]:
        listed = self._client.projects.list(page_size=100, include=_PROJECT_FIELDS)
        return sorted(listed, key=lambda project: project.id)

    @cached_property
    def _existing(self) -> dict[str, list[Any]]:
        """Each annotator's projects. Descriptions identify any that a crash left unrecorded."""
        plan = self._round.plan
        return {
            name: [
                project
                for project in self._listed
                if project.description == self._description(name)
                or plan.projects.get(name) == reference_to(project)
            ]
            for name in plan.annotators
        }

    def _altered(self) -> list[str]:
        labels = [label for each in self._round.questions.values() for label in each.answers]
        return [
            name
            for name, projects in self._existing.items()
            if any(form.answers(project.label_config) != labels for project in projects)
        ]

    def _description(self, annotator: str) -> str:
        return f"For {annotator} alone. Round {self._round.id}."

    def _create(self, annotator: str) -> Any:
        project = self._create_for(annotator)
        self._round.plan.projects[annotator] = reference_to(project)
        return project

    def _create_for(self, annotator: str, remark: str = "") -> Any:
        config = form.form(shown_rubric(self._round), self._round.plan.presentation)
        return self._new_project(annotator, f"{annotator}{remark}", config)

    def _new_project(self, annotator: str, heading: str, config: str) -> Any:
        """Create a project. Its title omits the round's name, which could reveal the sampling."""
        title = f"{heading}: {self._round.rubric.name}"
        return self._client.projects.create(
            title=f"{title[:43]} ({self._round.id[:4]})",
            description=self._description(annotator),
            label_config=config,
            show_skip_button=True,
            enable_empty_annotation=False,
            show_collab_predictions=False,
        )

    def _batches(self, tasks: Sequence[Task]) -> Iterator[list[dict[str, Any]]]:
        batch, size = [], 0
        for at, task in enumerate(tasks):
            data = self._fields(task, left=len(tasks) - at)
            batch.append({"data": data})
            size += sum(map(len, data.values())) + 1000
            if size > _MAX_IMPORT_LENGTH or task is tasks[-1]:
                yield batch
                batch, size = [], 0

    def _fields(self, task: Task, *, left: int) -> dict[str, Any]:
        context = self._round.items[task.item].context
        return form.fields(
            self._round.rubric,
            task.id,
            shown_slots(self._round, task),
            task.criteria,
            context=[context.get(title, "") for title in self._round.plan.presentation.context],
            left=left,
        )

    def _renumber(self, uploaded: Sequence[tuple[str, Any]], waiting: Set[str], new: int) -> None:
        """Correct the count of items left on the waiting tasks, which ``new`` ones will follow."""
        queue = sorted((task for token, task in uploaded if token in waiting), key=lambda t: t.id)
        for left, task in enumerate(reversed(queue), start=new + 1):
            if task.data.get(form.LEFT) not in (None, text := form.items_left(left)):
                self._client.tasks.update(task.id, data=task.data | {form.LEFT: text})

    def _uploaded(self, project: int) -> list[tuple[str, Any]]:
        tasks = self._client.tasks.list(
            project=project, page_size=1000, fields="task_only", include="id,data,total_annotations"
        )
        return [(str(task.data.get(form.TOKEN)), task) for task in tasks]

    def _remove_copies(self, project: int) -> None:
        """Delete unlabelled duplicates, which arise if an interrupted import finishes late."""
        seen = set()
        for token, task in sorted(self._uploaded(project), key=lambda pair: pair[1].id):
            if token in seen and not task.total_annotations:
                self._client.tasks.delete(task.id)
            seen.add(token)

    def _add_annotation(self, fetched: Fetched, task: Task, annotation: dict[str, Any]) -> None:
        """Add an answer for each question that the task asks.

        A skip is for the questions that were left blank, or for all of them if none was. A form
        that was submitted with some blanks leaves those questions waiting.
        """
        by, editor = (self._name(annotation.get(key)) for key in ("completed_by", "updated_by"))
        by, skipped = by or "a deleted account", annotation["was_cancelled"]
        choices, comment = form.read(annotation["result"], self._round.rubric)
        choices = {name: chosen for name, chosen in choices.items() if task.asks(name)}
        if skipped and all(choices.values()):
            choices = {name: [] for name in choices}
        elif not skipped and any(choices.values()):
            choices = {name: chosen for name, chosen in choices.items() if chosen}
        for name, chosen in choices.items():
            is_label = len(chosen) == 1 and chosen[0] in self._round.questions[name].answers
            if not is_label and (chosen or not skipped):
                entry = (listing(map(quote, chosen)) or "nothing") + (name and f" for {name}")
                fetched.refused.append(f"{by} answered {entry} on task {annotation['task']}")
                continue
            answer = Answer(
                task=task.id,
                by=by,
                criterion=name,
                label=chosen[0] if is_label else None,
                type=form.read_type(annotation["result"], self._round.rubric, name),
                comment=comment,
                seconds=annotation.get("lead_time"),
                at=annotation["updated_at"],
                edited_by=None if editor == by else editor,
            )
            fetched.answers.append(as_stored(self._round, task, answer))

    @cached_property
    def _names(self) -> dict[str, str]:
        """The annotators' names by address. Answers from before guests had names keep addresses."""
        recorded = {who for answer in self._round.answers for who in (answer.by, answer.edited_by)}
        names = {address: address for address in self._accounts.values() if address in recorded}
        return names | {address: name for name, address in self._round.plan.annotators.items()}

    def _name(self, user: Any) -> str | None:
        """Name an account. One that is no annotator's gets a short name, which the plan keeps."""
        user = user["id"] if isinstance(user, dict) else user
        if not (address := self._accounts.get(user)):
            return None if user is None else f"account {user}"
        plan = self._round.plan
        if address not in self._names and address not in plan.guests:
            taken = [*plan.annotators, *plan.guests.values(), ADJUDICATED]
            plan.guests[address] = short_names([address], taken).get(address, f"account {user}")
        return self._names.get(address) or plan.guests[address]


def reference_to(project: Any) -> Project:
    return Project(id=project.id, created=str(project.created_at))
