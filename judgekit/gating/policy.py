"""A gate under a policy, which lets CI run ``judgekit gate`` with no arguments.

A `PolicyRun` gates the policy's candidate against its accepted baseline, from the verdicts that are
recorded beside it.
"""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from judgekit.calibration.next_round import BASELINE_PLACEHOLDER
from judgekit.data.code import with_path
from judgekit.data.judge import Judge
from judgekit.data.options import JudgeSpec
from judgekit.dataset.files import open_data
from judgekit.errors import InputError, listing, plural, quote
from judgekit.formats.code_record import address_of
from judgekit.formats.paths import relative_path
from judgekit.formats.provenance import reading_inputs
from judgekit.formats.python_code import Records, describe, without_importing
from judgekit.formats.table import normalise_name
from judgekit.formats.toml import errors_in
from judgekit.gating.changes import judge_changes
from judgekit.gating.comparison import ACCEPTED, Question, compare, resolve_side
from judgekit.gating.criteria import Part, combine, load_questions
from judgekit.gating.history import (
    Entry,
    PolicyFolder,
    Recording,
    SplitReuse,
    complete_recordings,
    entry_for,
)
from judgekit.gating.options import DEFAULT_POLICY, GateOptions
from judgekit.gating.policy_file import POLICY_OPTIONS, read_policy
from judgekit.gating.probes import RequiredProbes, add_probes
from judgekit.gating.queue import decide
from judgekit.gating.report import reuse_note
from judgekit.gating.result import GateResult, PolicyStatus
from judgekit.judge.backends import registry
from judgekit.judge.sources import JudgeSource, by_question
from judgekit.report.blocks import Note
from judgekit.report.result import command
from judgekit.report.wording import with_age


def gate_command(policy: Path, *flags: str) -> str:
    """Return the command that runs this policy."""
    return command("gate", *(() if policy == DEFAULT_POLICY else ("--policy", policy)), *flags)


def refuse_judge_settings(options: GateOptions) -> None:
    """Refuse flags that change what a judge answers, since CI sees only the judge file."""
    if changed := [name for name in options.settings.changes if name != "base_url"]:
        raise InputError(
            f"under a policy, {changed[0]} cannot be set on the command line",
            "Put it in the judge file",
        )


def name_of(value: object, role: str) -> str:
    """Return the name by which a policy can find a judge or its data again in another process."""
    if callable(value):
        return with_path(address_of(describe(value)), relative_path)
    if not isinstance(value, str | os.PathLike):
        raise InputError(
            f"a policy must be able to find its {role} again, and this is a Python object",
            "Pass the path of a judge file, such as calibrate(..., save=PATH) writes"
            if isinstance(value, Judge)
            else "Put it in a file, and pass that by name",
        )
    return str(value)


class PolicyRun:
    """One gate under a policy. It calls a judge, and writes files, only if ``recording``.

    Any option in ``flags`` takes the place of the policy's own, and of each criterion's. If
    ``rechecking``, the candidate is the accepted judge itself.
    """

    def __init__(self, flags: GateOptions, *, recording: bool, rechecking: bool = False) -> None:
        self.path, self._is_recording = flags.policy or DEFAULT_POLICY, recording
        self._policy = policy = read_policy(self.path)
        self.data = policy.data
        stored = [GateOptions.parse(policy.keywords_for(name)) for name in ("", *policy.criteria)]
        self._overridden = sorted(
            name
            for name in flags.given.keys() & POLICY_OPTIONS
            if any(flags.given[name] != each.given.get(name) for each in stored)
        )
        self.options = options = type(flags).parse({**policy.keywords, **flags.given})
        refuse_judge_settings(options)
        self.folder = PolicyFolder.beside(self.path)
        self.history = self.folder.read_history()
        self._accepted = self.history.accepted[-1]

        spec = policy.candidate if flags.candidate is None else flags.candidate
        spec = name_of(spec, "candidate") if recording else spec
        # The columns of former baselines must not be inferred to be people's.
        former = [e.name for e in self.history.accepted if e.is_column and e.name != str(spec)]
        table_options = replace(options.table, slots=(*options.table.slots, *former))
        with reading_inputs(options.encoding):  # The policy may be what declares it.
            self._files = open_data(policy.data, table_options)
        self._accepted_judge = self._read_accepted_judge()
        candidate, entry = self._accepted_again() if rechecking else self._find_candidate(spec)
        self._candidate, parts = candidate, self._parts(candidate)
        if "criteria" not in self._overridden:
            with errors_in(self.path):
                policy.check_criteria([*filter(None, parts)])
        self.questions = load_questions(
            parts,
            candidate,
            {
                name: type(flags).parse(
                    {**policy.keywords_for(name), **flags.given, "policy": self.path}
                )
                for name in parts
            },
            advisory=[name for name in parts if policy.is_advisory(name)],
            needs_text=recording,
        )
        self._entry = entry or entry_for(candidate, self.questions, side=1)
        self._notes: list[Note] = []

    def gate(self) -> GateResult:
        """Gate the candidate, and count it among those that were tried on these items."""
        required = RequiredProbes.of(self.questions)
        comparisons = compare(self._with_verdicts())
        gates = decide(comparisons, self.data)

        reuse = SplitReuse({i for c in comparisons.values() for i in c.dataset.gold.ratings.items})
        is_new = not combine(gates).is_unchanged and self._entry.key != self._accepted.key
        if is_new:
            reuse.add(self.history.tried, self._entry.key)
        if self._is_recording:
            self.folder.write_history(self.history)
        for name, probes in required.items():
            folder, recording = self.folder.for_criterion(name), self._is_recording
            recorded = partial(probes.recorded, folder, self._remedy, recording=recording)
            gates[name] = add_probes(gates[name], recorded)

        self._warn_of_uncovered_code()
        tried = reuse.count(self.history.tried)
        if is_new:
            self._notes.append(reuse_note(tried))
        elif (decision := self._accepted.decision) not in (None, "pass"):
            warning = f"The baseline was accepted though its gate's decision was {decision}."
            self._notes.append(Note(warning, "warning"))
        self._notes += self._age_of_baseline()
        status = PolicyStatus(file=self.path, tried=tried, recorded_on=self._accepted.recorded_on)
        gate = replace(combine(gates), policy=status, policy_notes=self._notes)
        return self._with_next_step(gate, is_new=is_new)

    def accept(self, *, force: bool) -> GateResult:
        """Gate the candidate, and make it the baseline if it passes.

        With ``force`` it is accepted whatever the decision, unless the gate is broken.
        """
        self.refuse_overriding("criteria")
        gate, candidate = self.gate(), self._candidate
        assert gate.policy is not None
        if gate.is_unchanged:
            return gate
        if gate.broken or (gate.exit_status and not force):
            hint = "" if gate.broken else " To accept it all the same, add --force."
            return replace(gate, policy_notes=[*self._notes, Note(f"Not accepted.{hint}")])
        if not candidate.judge:
            self.folder.copy_verdicts(self._entry, self.questions, side=1)
        outcome = {"decision": self.for_history(gate.decision), "tried": gate.policy.tried}
        self.history.accepted.append(self._entry.model_copy(update=outcome))
        self.history.recorded = None
        self.folder.write_history(self.history)
        advice = f"commit {self.folder.path}"
        if os.path.normpath(candidate.spec or "") != os.path.normpath(self._policy.candidate):
            advice = f"name it as the candidate in {self.path}, and {advice}"
        return replace(
            gate,
            policy=replace(gate.policy, accepted=True),
            policy_notes=[*self._notes, Note(f"Accepted {candidate.name} as the baseline.")],
            advice=advice,
            commands=(),
        )

    def refuse_overriding(self, name: str) -> None:
        """Raise if a flag stands in for an option of the policy that an acceptance must respect."""
        if name in self._overridden:
            raise InputError(
                f"a judge is accepted on all of the policy's {name}", f"Leave out --{name}"
            )

    def for_history(self, decision: str) -> str:
        """Return a decision as the history keeps it, with any flags that had a part in it."""
        if not self._overridden:
            return decision
        return f"{decision} only with flags in place of the policy's ({listing(self._overridden)})"

    @property
    def _remedy(self) -> str:
        return f"Run {gate_command(self.path, '--record')}, and commit {self.folder.path}"

    def _with_next_step(self, gate: GateResult, *, is_new: bool) -> GateResult:
        if gate.decision == "pass" and is_new:
            accept = gate_command(self.path, "--accept")
            return replace(gate, advice="make it the baseline", commands=[accept])
        record = [gate_command(self.path, "--record")] if self._candidate.judge else []
        if gate.broken:
            return replace(gate, commands=record)
        is_gold_set = os.path.isdir(self.data[0])
        steps = [] if is_gold_set else ["make that gold set the policy's data"]
        steps += [f"run {step}" for step in record]
        if gate.commands and steps:
            advice = f"{gate.advice}. Once the round is closed, {' and '.join(steps)}"
            return replace(gate, advice=advice)
        return gate

    def _age_of_baseline(self) -> list[Note]:
        """Say when a hosted baseline was recorded, since its model may have changed unseen."""
        judge = self._accepted_judge and self._accepted_judge.judge
        if not judge or registry.runs_here(judge.model):
            return []
        day = self._accepted.recorded_on
        when = f"were recorded on {with_age(day)}" if day else "were recorded on an unknown date"
        advice = f"To see if its model has changed since: {gate_command(self.path, '--recheck')}"
        return [Note(f"The baseline's verdicts {when}. {advice}", "aside")]

    def baseline_recordings(self) -> dict[str, Recording]:
        """Return the accepted judge's recorded verdicts on each question, unless they are stale."""
        recordings = {}
        for name, question in self.questions.items():
            folder, judge = self.folder.for_criterion(name), question.sides[0].judge
            assert judge is not None
            recordings[name] = Recording.read(folder, self._accepted, judge, question.dataset)
            self._check_current(recordings[name])
        return recordings

    def _records(self) -> Records:
        entries = filter(None, (self._accepted, self.history.recorded))
        return Records([*filter(None, map(self.folder.read_judge, entries))], self._remedy)

    def _warn_of_uncovered_code(self) -> None:
        judges = (side.judge for side in (self._accepted_judge, self._candidate) if side)
        if models := {judge.model for judge in judges if judge and registry.is_uncovered(judge)}:
            warning = (
                f"The code of {listing(sorted(models))} was not covered when its verdicts were "
                f"recorded, so an edit to it may have gone unseen. To cover it, run "
                f"{gate_command(self.path, '--accept')}."
            )
            self._notes.append(Note(warning, "warning"))

    def _read_accepted_judge(self) -> JudgeSource | None:
        """Return the baseline, unless only its verdicts were accepted."""
        entry, folder = self._accepted, self.folder
        if not (judge := folder.read_judge(entry)):
            return None
        return JudgeSource.of(judge, ACCEPTED + entry.name, str(folder.judge_path(entry)))

    def _parts(self, candidate: JudgeSource) -> dict[str, Part]:
        """Return the files and both sides for each criterion."""
        baseline, parts = self._accepted_judge, by_question(self._files, [candidate])
        for name in filter(None, parts):
            if not self._has_baseline_for(name, alone=len(parts) == 1):
                raise InputError(
                    f"the accepted baseline has no verdicts on the criterion {quote(name)}",
                    "List the others as criterion_names in the policy until a judge with this one "
                    "is accepted, or start a new policy",
                    where=self.path,
                )
        if baseline:
            return by_question(self._files, [baseline, candidate])
        for name, (_, sides) in parts.items():
            path = self.folder.for_criterion(name).verdicts_path(self._accepted)
            # A round needs verdicts on all the criteria, and this file has them on only one.
            whole = self._accepted.name if self._accepted.is_column else BASELINE_PLACEHOLDER
            title, spec = ACCEPTED + self._accepted.name, whole if name else str(path)
            sides.insert(0, JudgeSource(name=title, spec=spec, table=self._files.read(path)))
        return parts

    def _has_baseline_for(self, criterion: str, *, alone: bool) -> bool:
        if not (self._accepted_judge and (judge := self._accepted_judge.judge)):
            return self.folder.for_criterion(criterion).verdicts_path(self._accepted).is_file()
        judge = judge.with_criteria([criterion])
        asked = judge.criteria or [criterion if alone else judge.rubric.name]
        return normalise_name(criterion) in map(normalise_name, asked)

    def _gave_accepted_verdicts(self, judge: Judge) -> bool:
        """Say whether the baseline is a file of verdicts that came from this very judge."""
        for name, each in (judge.criteria or {"": judge}).items():
            path = self.folder.for_criterion(name).verdicts_path(self._accepted)
            if self._accepted_judge or not path.is_file():
                return False
            if {*self._files.read(path).columns.get("fingerprint", ())} != {each.fingerprint}:
                return False
        return True

    def _accepted_again(self) -> tuple[JudgeSource, Entry]:
        if not (self._accepted_judge and self._accepted_judge.judge):
            raise InputError(
                f"the baseline, {self._accepted.name}, is only verdicts, and cannot be asked again",
                "Accept a judge file, or gate a fresh run's verdicts with --candidate",
                where=self.path,
            )
        return replace(self._accepted_judge, name=self._accepted.name), self._accepted

    def _find_candidate(self, spec: JudgeSpec) -> tuple[JudgeSource, Entry | None]:
        """Resolve the candidate, and find it in the history. If not there, it can only be recorded.

        If it was recorded with an address from outside its file, which CI lacks, it gets that back.
        """
        with without_importing(None if self._is_recording else self._records()):
            candidate = resolve_side(spec, "candidate", self._files, self.options)
        if candidate.judge is None:
            return candidate, None
        if not candidate.judge.code and self._gave_accepted_verdicts(candidate.judge):
            return candidate, self._accepted
        changes = []
        for entry in filter(None, (self._accepted, self.history.recorded)):
            if copy := self.folder.read_judge(entry):
                judge = candidate.judge
                if entry.address_given and not judge.base_url:
                    judge = replace(judge, base_url=copy.base_url)
                if judge.fingerprint == copy.fingerprint:
                    return candidate.with_judge(judge), entry
                changes = judge_changes(copy, judge)
        if not self._is_recording:
            raise InputError(
                f"the recorded verdicts are stale for this judge ({'; '.join(changes)})"
                if changes
                else "no verdicts are recorded for this judge",
                self._remedy,
                where=candidate.spec,
            )
        return candidate, None

    def _with_verdicts(self) -> dict[str, Question]:
        """Give each judge file its recorded verdicts, after completing them if recording."""
        is_unchanged, split = self._entry is self._accepted, self.options.table.split
        entries = [self._accepted] if is_unchanged else [self._accepted, self._entry]
        recordings = {
            (name, side): Recording.read(
                self.folder.for_criterion(name), entry, side.judge, question.dataset
            )
            for name, question in self.questions.items()
            for side, entry in zip(question.sides, entries, strict=False)
            if side.judge
        }
        if self._is_recording:
            self._record([*recordings.values()])
        for recording in recordings.values():
            self._check_current(recording)
        new = max((len(each.unjudged(split)) for each in recordings.values()), default=0)
        if is_unchanged and new:
            warning = f"The baseline has no verdict on {plural(new, 'item')}."
            self._notes.append(Note(f"{warning} {self._remedy}.", "warning"))
        versions = sorted({version for each in recordings.values() for version in each.versions})
        if is_unchanged and len(versions) > 1:
            warning = f"The baseline's verdicts mix the model versions {listing(versions)}."
            self._notes.append(Note(warning, "warning"))
        if any(recording.digests is None for recording in recordings.values()):
            self._notes.append(Note("The items' text is absent, so changes to it go unseen."))
        questions = dict(self.questions)
        for (name, side), recording in recordings.items():
            judged = side.with_verdicts(recording.verdicts)
            sides = [judged if each is side else each for each in questions[name].sides]
            questions[name] = replace(questions[name], sides=sides)
        return questions

    def _record(self, recordings: Sequence[Recording]) -> None:
        of_candidate = [each for each in recordings if each.entry is not self._accepted]
        for recording in complete_recordings(recordings, self.options, retry=of_candidate):
            recording.write()
        if of_candidate and (judge := self._candidate.judge):
            self.folder.write_judge(self._entry, judge)
            self.history.recorded = self._entry

    def _check_current(self, recording: Recording) -> None:
        ids = recording.dataset.gold.ratings.items
        counted = recording.dataset.in_split(self.options.table.split)
        if stale := [at for at in recording.stale if counted[at]]:
            raise InputError(
                f"the verdicts on {plural(len(stale), 'item')} (first {quote(ids[stale[0]])}) "
                "are stale: the text or the judge has changed since they were recorded",
                self._remedy,
                where=recording.folder.verdicts_path(recording.entry),
            )
