"""What `gate` returns, and its JSON."""

import warnings
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Any

from judgekit.agreement.study import NO_POSITIVE
from judgekit.data.estimate import Estimate, undefined
from judgekit.data.rubric import NOT_APPLICABLE
from judgekit.dataset.queue import Labelling
from judgekit.dataset.roles import NAME_THE_PEOPLE, Reading
from judgekit.gating import reasons, report
from judgekit.gating.changes import source_changes
from judgekit.gating.checks import (
    Assessment,
    Decision,
    GateCheck,
    assess,
    assess_this_pool,
    overturning_reading,
    shows_loss,
    with_probes,
)
from judgekit.gating.comparison import ROLES, Comparison
from judgekit.gating.figures import (
    FLIP_KINDS,
    Flip,
    FlipKind,
    PairedFigure,
    find_flips,
    paired_figures,
)
from judgekit.gating.next_round import NextRound, SampleNeeded, plan_next_round
from judgekit.gating.options import GateOptions
from judgekit.gating.pair import NO_LABELS, JudgePair
from judgekit.gating.pool import PooledPair
from judgekit.probing.analysis import ProbeFinding
from judgekit.report import junit
from judgekit.report.blocks import Block, Note
from judgekit.report.paper import Paper
from judgekit.report.result import Result, header, plain
from judgekit.report.wording import share_lost

_EXIT_STATUSES = {"pass": 0, "fail": 1, "inconclusive": 3, "broken": 4}
_UNCHANGED = undefined("the judge is unchanged, so nothing was measured")


@dataclass(frozen=True, slots=True, kw_only=True)
class PolicyStatus:
    """What a gate that ran under a policy knows of it."""

    file: Path
    #: How many candidates have been tried on these items.
    tried: int
    #: Whether this run made the candidate the baseline.
    accepted: bool = False
    #: When the baseline's verdicts were recorded, if that is known.
    recorded_on: date | None = None

    def to_dict(self) -> dict[str, Any]:
        return {
            "file": str(self.file),
            "tried": self.tried,
            "accepted": self.accepted,
            "recorded_on": self.recorded_on and self.recorded_on.isoformat(),
        }


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class GateResult(Result):
    """The outcome of `gate`, on one question or on several criteria.

    Beside the methods of every result, its public side has `decision`, `assert_passed`, `to_junit`
    and `labels`.
    """

    #: What to run next, and that in words if it is not the usual for the decision.
    commands: Sequence[str] = ()
    advice: str = ""
    policy: PolicyStatus | None = None
    policy_notes: Sequence[Note] = ()
    #: Every answer that ``ask`` gave, by item. It is None for a gate without ``ask``.
    labels: Mapping[str, Any] | None = None

    @property
    @abstractmethod
    def decision(self) -> Decision:
        """One of "pass", "fail", "inconclusive" and "broken"."""

    @property
    @abstractmethod
    def reasons(self) -> list[str]:
        """Why it decided so."""

    @property
    @abstractmethod
    def is_unchanged(self) -> bool:
        """Whether the candidate is the baseline, so that nothing was measured."""

    @property
    @abstractmethod
    def options(self) -> GateOptions:
        """The options that it was decided under."""

    @property
    @abstractmethod
    def labelling(self) -> Labelling | None:
        """How far a queue was followed, if it was decided on one."""

    def queue_json(self) -> dict[str, Any]:
        """The keys of its JSON that only a gate on a queue has."""
        asked = {} if self.labels is None else {"labels_asked": len(self.labels)}
        return asked | ({"labelling": self.labelling} if self.labelling else {})

    @abstractmethod
    def junit_tests(self) -> list[junit.Test]:
        """The tests of `to_junit`, the decision's first."""

    def assert_passed(self) -> None:
        """Raise wherever the command would not exit with 0, so that a test can run the gate.

        Raises
        ------
        AssertionError
            With the decision, its reasons and the commands to run next.

        Warns
        -----
        UserWarning
            If the gate is inconclusive and ``inconclusive="warn"`` was passed.
        """
        __tracebackhide__ = True  # pytest then points at the caller.
        message = "\n".join([f"judgekit gate: {self.decision}", *self.reasons, *self.commands])
        if self.exit_status:
            raise AssertionError(message)
        if self.only_warns:
            warnings.warn(message, stacklevel=2)

    def to_junit(self) -> str:
        """Return the outcome as JUnit XML.

        Returns
        -------
        str
            One test for the decision, and one for each check and each required probe.
        """
        return junit.render("judgekit gate", self.junit_tests())

    @property
    def only_warns(self) -> bool:
        """Whether it is inconclusive, and the options let that through."""
        lets_through = self.options.rules.inconclusive == "warn"
        return self.decision == "inconclusive" and lets_through

    @property
    def exit_status(self) -> int:
        is_accepted = self.policy and self.policy.accepted
        return 0 if self.only_warns or is_accepted else _EXIT_STATUSES[self.decision]

    @property
    def next_step(self) -> str:
        usual = "nothing" if self.is_unchanged else reasons.USUAL_ADVICE[self.decision]
        return self.advice or usual

    def next_commands(self) -> Sequence[str]:
        return self.commands


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Gate(GateResult):
    """The outcome of a gate on one question.

    The figures that only the report needs are computed when they are first asked for.
    """

    comparison: Comparison
    assessment: Assessment
    #: A reading of the roles under which the candidate would not pass. It withholds the pass if
    #: the labels point to it, and otherwise is only a warning, so that nobody's CI breaks.
    other_reading: Reading | None = None
    next_round: NextRound | None = None
    #: What the required probes found in the candidate.
    probes: Mapping[str, ProbeFinding] = field(default_factory=dict)

    @staticmethod
    def of(
        comparison: Comparison, data: Sequence[Any], assessment: Assessment | None = None
    ) -> "Gate":
        """Decide a comparison. ``data`` is as the user gave it, for the next commands to repeat."""
        assessment = assessment or assess(comparison)
        if assessment.decision == "pass" and (
            reading := overturning_reading(comparison, assessment)
        ):
            advice = NAME_THE_PEOPLE if reading.is_suspected else ""
            return Gate(
                comparison=comparison, assessment=assessment, other_reading=reading, advice=advice
            )
        if not (next_round := plan_next_round(comparison, assessment, data)):
            return Gate(comparison=comparison, assessment=assessment)
        return Gate(
            comparison=comparison,
            assessment=assessment,
            next_round=next_round,
            commands=next_round.commands,
            advice=reasons.round_advice(comparison, next_round),
        )

    def __repr__(self) -> str:
        title = report.title(self.comparison)
        return f"<{title.text}, {title.subtitle}: {self.decision}>"

    @property
    def decision(self) -> Decision:
        statuses = (finding.status for finding in self.probes.values())
        return with_probes(
            "inconclusive" if self._is_withheld else self.assessment.decision, statuses
        )

    @property
    def needed(self) -> SampleNeeded | None:
        return self.next_round.needed if self.next_round else None

    @cached_property
    def shown_loss(self) -> str:
        """By how much a candidate that passes is worse than the baseline, if that is shown."""
        if self.decision != "pass" or not shows_loss(self.comparison, self.assessment):
            return ""
        change = self.assessment.checks[0].estimate.value or 0
        return share_lost(change, self.figures["kappa"].baseline.value, "the baseline's κ")

    @property
    def _is_withheld(self) -> bool:
        return self.other_reading is not None and self.other_reading.is_suspected

    @property
    def is_unchanged(self) -> bool:
        return self.comparison.pair is None

    @property
    def options(self) -> GateOptions:
        return self.comparison.options

    @property
    def labelling(self) -> Labelling | None:
        return self.comparison.labelling

    @property
    def broken(self) -> bool:
        return self.decision == "broken"

    def junit_tests(self) -> list[junit.Test]:
        return list(report.junit_tests(self))

    @cached_property
    def reasons(self) -> list[str]:
        """Why it decided so, starting with the checks or the probes, whichever decided."""
        of_checks = reasons.check_reasons(self.comparison, self.assessment, self.next_round)
        if self.this_pool:
            of_checks.append(
                reasons.for_this_pool(self.comparison, self.this_pool, self.assessment)
            )
        of_probes = reasons.probe_reasons(self.probes)
        if self.other_reading and self._is_withheld:
            of_checks.insert(0, reasons.rests_on_guess(self.other_reading))
            return (
                of_checks + of_probes if self.decision == "inconclusive" else of_probes + of_checks
            )
        checks_decided = self.decision == self.assessment.decision
        return of_checks + of_probes if checks_decided else of_probes + of_checks

    @property
    def warnings(self) -> list[str]:
        of_policy = (note.text for note in self.policy_notes if note.kind == "warning")
        of_roles = self.comparison.roles.warnings
        if self.other_reading and not self._is_withheld:
            of_roles.insert(0, reasons.rests_on_guess(self.other_reading))
        return [*self.comparison.warnings, *of_roles, *of_policy, *report.weak_pass_warning(self)]

    @cached_property
    def changes(self) -> list[str]:
        """What differs between the two judges' set-ups."""
        return source_changes(*self.comparison.sides)

    @cached_property
    def figures(self) -> dict[str, PairedFigure]:
        pair, pooled = self.comparison.pair, PooledPair.of(self.comparison)
        return pooled.figures() if pooled else paired_figures(pair) if pair else {}

    @cached_property
    def this_pool(self) -> Assessment | None:
        """With clusters, what the checks say of their own items. It has no part in `decision`."""
        return None if self.broken else assess_this_pool(self.comparison)

    @cached_property
    def pool_figures(self) -> dict[str, PairedFigure]:
        return paired_figures(self.comparison.pool) if self.comparison.pool else {}

    @cached_property
    def slice_figures(self) -> dict[str, dict[str, PairedFigure]]:
        return {value: paired_figures(pair) for value, pair in self.assessment.slices.items()}

    @cached_property
    def flips(self) -> dict[int, Flip]:
        flips = find_flips(self.comparison.pair) if self.comparison.pair else {}
        for at in flips.keys() & self.comparison.declined:
            flips[at] = replace(flips[at], candidate=NOT_APPLICABLE)
        return flips

    @property
    def flip_counts(self) -> dict[FlipKind, int]:
        return {kind: sum(f.change == kind for f in self.flips.values()) for kind in FLIP_KINDS}

    def flip_texts(self) -> dict[str, dict[str, str]]:
        """Return what each flipped item says, and each judge's reason if it gave one, by id."""
        dataset, sides, pair = self.comparison.dataset, self.comparison.sides, self.comparison.pair
        if pair is None:
            return {}
        read = [column for side in sides if side.judge for column in side.judge.columns.values()]
        columns = {
            name: dataset.joined.column(name, "", verbatim=True).values[dataset.kept]
            for name in filter(dataset.joined.has, read)
        } | {name: dataset.gold.columns[name] for name in dataset.text}
        texts = {
            flip.item: {name: cells[at] for name, cells in columns.items() if cells[at]}
            for at, flip in self.flips.items()
        }
        for role, side in zip(ROLES, sides, strict=True):
            rater = pair.study.gold.ratings.raters.get(side.rater)
            if rater and rater.reasons is not None:
                for at, reason in zip(rater.items.tolist(), rater.reasons, strict=True):
                    if reason and at in self.flips:
                        texts[self.flips[at].item][f"reason of the {role}"] = reason
        return texts

    @property
    def has_detail(self) -> bool:
        return not self.is_unchanged

    def blocks(self, *, show_text: bool) -> list[Block]:
        return report.blocks(self, show_text=show_text)

    def paper(self) -> Paper:
        table = report.figure_table(self.comparison, self.figures, self.assessment.checks)
        return Paper(report.methods(self.comparison), table if self.figures else None)

    def content(self, *, show_text: bool) -> dict[str, Any]:
        comparison, assessment, options = self.comparison, self.assessment, self.comparison.options
        pair, texts = comparison.pair, self.flip_texts() if show_text else {}
        gold = pair.study.gold if pair else comparison.dataset.gold
        criteria = asdict(options.acceptance) | asdict(options.rules)
        content: dict[str, Any] = {
            **header(options.intervals),
            "decision": self.decision,
            "reasons": self.reasons,
            "items": gold.design.size,
            **_changes_json(pair, self.figures),
            "shown_worse": bool(self.shown_loss),
            "labels_needed": self.needed and self.needed.labels,
            "needed": self.needed and asdict(self.needed),
            "commands": self.commands,
            "unchanged": self.is_unchanged,
            "changes": self.changes,
            "look": self.labelling.look if self.labelling else comparison.look,
            **self.queue_json(),
            "checks": [_check_json(check) for check in assessment.checks],
            "flip_counts": self.flip_counts,
            "flipped": [
                asdict(flip) | ({"text": texts[flip.item]} if show_text else {})
                for flip in self.flips.values()
            ],
            "labelled_by": gold.labelled_by,
            "roles": comparison.roles.to_dict(),
            "scale": {"kind": gold.ratings.scale.kind, "levels": gold.ratings.scale.levels},
            "design": {**gold.design.columns, "clusters": gold.design.cluster_count},
            "criteria": {key: criteria[key] for key in criteria if key not in ("epsilon", "look")},
            "notes": comparison.notes,
            "warnings": self.warnings,
        }
        for role, side, missing in zip(ROLES, comparison.sides, assessment.missing, strict=True):
            content[role] = {
                "name": side.name,
                "fingerprints": side.fingerprints,
                "models": side.models,
                "model_versions": side.versions,
                "gaps": missing,
                **_figures_json(pair, {n: getattr(f, role) for n, f in self.figures.items()}),
            }
        of_reference = {name: f.reference for name, f in self.figures.items() if f.reference}
        content["reference"] = _figures_json(pair, of_reference)
        if self.probes:
            content["probes"] = {name: finding.to_dict() for name, finding in self.probes.items()}
        if comparison.pool:
            content["pool"] = _changes_json(comparison.pool, self.pool_figures)
        if own := self.this_pool:
            content["this_pool"] = {
                "decision": own.decision,
                "difference": own.checks[0].worst_case_estimate,
                "checks": [_check_json(check) for check in own.checks],
            }
        if assessment.slices:
            slices = {
                value: _changes_json(part, self.slice_figures[value])
                for value, part in assessment.slices.items()
            }
            content["by"] = {"column": options.table.by, "slices": slices}
        if assessment.systems:
            content["systems"] = {"column": options.rules.system, **_systems_json(assessment)}
        if self.policy:
            content["policy"] = self.policy
        return plain(content)


def _figures_json(pair: JudgePair | None, figures: Mapping[str, Estimate]) -> dict[str, Any]:
    """Put the rate of the positive level under "rate", and any other level's under "shares"."""
    rates = {name: figures[name] for name in figures if name.startswith("rate of ")}
    others: dict[str, Any] = {name: figures[name] for name in figures if name not in rates}
    if rates and pair and pair.study.scale.has_positive:
        return others | {"rate": next(iter(rates.values()))}
    shares = {name.removeprefix("rate of "): rate for name, rate in rates.items()}
    return others | ({"shares": shares} if shares else {})


def _changes_json(pair: JudgePair | None, figures: Mapping[str, PairedFigure]) -> dict[str, Any]:
    if pair is None:
        return {"flips": 0, "difference": _UNCHANGED, "rate_shift": _UNCHANGED}
    changes = _figures_json(pair, {name: figure.change for name, figure in figures.items()})
    return {
        "items": pair.size,
        "flips": pair.flipped.sum(),
        "difference": changes.pop("kappa", NO_LABELS),
        "rate_shift": changes.pop("rate", NO_POSITIVE),
        **{f"{name}_shift": change for name, change in changes.items()},
    }


def _check_json(check: GateCheck) -> dict[str, Any]:
    return {
        "name": check.full_name,
        "estimate": check.worst_case_estimate,
        "confidence": check.pair.confidence,
        "above": check.lower,
        "below": check.upper,
        "outcome": check.outcome,
        "alarm_only": check.is_alarm,
    }


def _systems_json(assessment: Assessment) -> dict[str, Any]:
    survives = {"pass": True, "fail": False, "inconclusive": None}
    scores = {
        name: {
            "items": score.items,
            "baseline": score.baseline,
            "candidate": score.candidate,
            "reference": score.reference,
            "shift": score.change,
            "survives": survives[score.check.outcome],
        }
        for name, score in assessment.systems.items()
    }
    reversals = [
        {
            "ahead": reversal.ahead,
            "behind": reversal.behind,
            "baseline": reversal.baseline,
            "candidate": reversal.candidate,
            "towards_reference": reversal.towards_reference,
            "move": reversal.check.estimate,
        }
        for reversal in assessment.reversals
    ]
    return {"scores": scores, "reversals": reversals}
