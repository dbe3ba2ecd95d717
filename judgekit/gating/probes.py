"""The probes that a gate requires of its candidate, and their record beside a policy.

They use a sample of the gate's items, of the size that `probe` takes by default. They run in a
session of their own, so ``--max-calls`` caps their calls separately from those for the verdicts.
`judgekit.gating.checks.PROBE_DECISIONS` says what each finding means for the gate.

A policy keeps the findings in probes.toml, without any item's text. They become stale when the
judge, the items, the seed or the list of probes changes.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from judgekit.data.judge import Judge, digest
from judgekit.dataset.criteria import naming_criterion
from judgekit.dataset.dataset import Dataset
from judgekit.errors import InputError
from judgekit.formats.toml import Schema, as_toml, read_toml
from judgekit.formats.writing import write_text
from judgekit.gating.comparison import Question
from judgekit.gating.history import PolicyFolder, has_text
from judgekit.gating.options import ALL_PROBES, GateOptions
from judgekit.gating.reasons import PROBE_ADVICE
from judgekit.gating.result import Gate
from judgekit.judge.run import slots_of
from judgekit.judge.session import Session
from judgekit.probing.analysis import ProbeFinding, analyse_probes, with_status
from judgekit.probing.sample import Sample, draw_sample
from judgekit.probing.trials import VERSION, Trials, select_probes


class _Record(Schema):
    """The contents of probes.toml."""

    #: Digests of the judge with all that says how it is probed, and of the items' text.
    setup: str
    texts: str
    probes: dict[str, ProbeFinding]


@dataclass(frozen=True, slots=True)
class RequiredProbes:
    """The probes that must not flag a candidate, and the items to run them on."""

    judge: Judge
    names: Sequence[str]
    dataset: Dataset
    options: GateOptions
    session: Session
    #: How many criteria share one chance of a false alarm.
    family_size: int

    @staticmethod
    def of(questions: Mapping[str, Question]) -> dict[str, "RequiredProbes"]:
        """Return them for each question that requires any, and refuse one that could not be run."""
        required, session = {}, None
        for criterion, question in questions.items():
            candidate, options = question.sides[-1], question.options
            if not (named := options.rules.require_probes):
                continue
            if (judge := candidate.judge) is None:
                raise InputError(
                    f"probes have to run the candidate, and {candidate.name} is only its verdicts",
                    "Name a judge file as the candidate, or require no probes",
                )
            with naming_criterion(criterion):
                names, _ = select_probes(judge, () if named == ALL_PROBES else named)
            session = session or Session(options.limits, "probe", judge.fingerprint)
            required[criterion] = RequiredProbes(
                judge, names, question.dataset, options, session, question.family_size
            )
        return required

    def run(self) -> dict[str, ProbeFinding]:
        """Probe the candidate."""
        trials, options = Trials(self.judge, self._sample(), self.names), self.options
        answers, max_failed = trials.run(self.session), options.acceptance.max_failed
        return analyse_probes(trials, answers, options.intervals, max_failed, self.family_size)

    def recorded(
        self, folder: PolicyFolder, remedy: str, *, recording: bool
    ) -> dict[str, ProbeFinding]:
        """Return the recorded findings.

        If they are absent or stale, the probes are run and recorded when ``recording``. Otherwise
        that is an error, which ends with ``remedy``.
        """
        path = folder.probes_path
        setup, texts = self._setup_digest(), self._text_digest()
        record = read_toml(path, _Record) if path.is_file() else None
        if record:
            is_current = (record.setup, list(record.probes)) == (setup, self.names)
            should_retry = recording and with_status(record.probes, "failed")
            if is_current and texts in (None, record.texts) and not should_retry:
                return record.probes
        if not (recording and texts):
            raise InputError(
                "the recorded probes are stale: the judge, the items or the probes have changed"
                if record
                else "no probes are recorded for this judge",
                remedy,
                where=path,
            )
        # The file is committed, so it keeps nothing that may quote an item.
        probes = {name: replace(finding, examples=()) for name, finding in self.run().items()}
        write_text(path, as_toml(_Record(setup=setup, texts=texts, probes=probes)))
        return probes

    def _split(self) -> Dataset:
        return self.dataset.take(self.dataset.in_split(self.options.table.split))

    def _sample(self) -> Sample:
        split, seed = self._split(), self.options.intervals.seed
        people = None if split.gold.design.clusters is None else split.people()
        return draw_sample(split.gold.ratings.items, slots_of(split, self.judge), people, seed=seed)

    def _setup_digest(self) -> str:
        intervals, roles, split = self.options.intervals, self.judge.rubric.probes, self._split()
        ids = split.gold.ratings.items.tolist()
        people = ids if split.gold.design.clusters is None else split.people().tolist()
        settings = [intervals.seed, intervals.confidence, self.options.acceptance.max_failed]
        settings += [self.family_size] if self.family_size > 1 else []
        items = sorted(zip(ids, people, strict=True))
        setup = [VERSION, self.judge.fingerprint, roles.reply, roles.message, settings, items]
        return digest(setup)[:16]

    def _text_digest(self) -> str | None:
        """Return None if the data holds no text, so that a change cannot be known."""
        return digest(self._sample().slots)[:16] if has_text(self.dataset, self.judge) else None


def add_probes(gate: Gate, get_findings: Callable[[], dict[str, ProbeFinding]]) -> Gate:
    """Return the gate with the probes' findings. An unchanged or broken judge is not probed."""
    if gate.is_unchanged or gate.broken:
        return gate
    probed = replace(gate, probes=get_findings())
    if probed.decision == gate.decision:
        return probed
    return replace(probed, commands=(), advice=PROBE_ADVICE[probed.decision])
