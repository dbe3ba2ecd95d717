"""What `agree` and `calibrate` return: the JSON of an analysis, and the order of its report."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from judgekit.agreement.decisions import Check
from judgekit.calibration import stability
from judgekit.calibration.analysis import Analysis
from judgekit.calibration.audit import Audit
from judgekit.calibration.cost import Cost, cheapest
from judgekit.calibration.decisions import Decisions
from judgekit.calibration.disputes import Disputes, find_disputes
from judgekit.calibration.next_round import Settling
from judgekit.calibration.report import (
    audit,
    cost,
    detail,
    disagreements,
    methods,
    summary,
    verdicts,
)
from judgekit.calibration.report.detail import ItemTexts
from judgekit.calibration.report.systems import SystemsReport
from judgekit.calibration.systems import SystemsAnalysis
from judgekit.data.estimate import Estimate
from judgekit.dataset.methods import LabelSource
from judgekit.dataset.roles import Roles
from judgekit.errors import listing
from judgekit.report.blocks import Block, Note, Section
from judgekit.report.paper import Paper
from judgekit.report.result import Records, header, plain

if TYPE_CHECKING:  # These are slow to import, and a report on recorded labels needs neither.
    from judgekit.calibration.judging import RunRecord
    from judgekit.calibration.verify import Recomputed

_RATE_MATCH = {"pass": "matched", "fail": "differs", "inconclusive": "not_shown"}


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Agreement(Settling):
    """How well raters agree, and whether each judge can stand in for the reference."""

    has_detail = True

    analysis: Analysis
    roles: Roles
    audit: Audit
    source: LabelSource = field(default_factory=LabelSource)
    #: What --system gave, if it was asked for.
    systems: SystemsAnalysis | None = None
    #: The column that --by names, and the analysis of each of its values.
    by: str | None = None
    slices: Mapping[str, Analysis] = field(default_factory=dict)
    #: The columns that hold the items' text.
    text_columns: Sequence[str] = ()
    #: How often each rater said that the question does not apply, if any did.
    not_applicable: Mapping[str, int] = field(default_factory=dict)
    notes: Sequence[str] = ()
    warnings: Sequence[str] = ()
    #: The record of each judge that was run for this report.
    runs: "Mapping[str, RunRecord]" = field(default_factory=dict)
    #: Each judge's tokens, cost and latency, if any judge has them.
    costs: Mapping[str, Cost] = field(default_factory=dict)
    #: Whether it is one criterion of a report, which then gives the cost once for them all.
    is_criterion: bool = False
    #: What --verify gave, if it was asked for.
    recomputed: "Sequence[Recomputed] | None" = None

    def __repr__(self) -> str:
        title, decisions = summary.title(self.analysis), self.analysis.decisions
        outcomes = "".join(f"; {name}: {d.agreement.outcome}" for name, d in decisions.items())
        return f"<{title.text}, {title.subtitle}{outcomes}>"

    @property
    def usual_step(self) -> str:
        if self.analysis.is_audit:
            return audit.next_step(self.analysis, self.audit)
        step = self.systems_report and self.systems_report.next_step()
        if step and not verdicts.obstacle(self.analysis):
            return step
        return verdicts.next_step(
            self.analysis, stability.next_step(self.by, self.group_tests) if self.by else None
        )

    @cached_property
    def systems_report(self) -> SystemsReport | None:
        return SystemsReport(self.analysis, self.systems) if self.systems else None

    @property
    def broken(self) -> bool:
        differs = any(figure.differs for figure in self.recomputed or ())
        return differs or any(decided.broken for decided in self.analysis.decisions.values())

    @property
    def passing(self) -> list[str]:
        """The judges that are shown to agree well enough, on a run that is not broken."""
        decisions = self.analysis.decisions.items()
        return [name for name, d in decisions if d.agreement.outcome == "pass" and not d.broken]

    @cached_property
    def disputes(self) -> Disputes:
        """The raters' disagreements. A report on a judge lists the judge's instead."""
        return Disputes(0, ()) if self.analysis.judges else find_disputes(self.analysis.study)

    @cached_property
    def group_tests(self) -> dict[str, dict[str, stability.GroupTest]]:
        """For each judge, whether its kappa and its bias differ between the slices."""
        return stability.compare_groups(self.analysis, self.slices)

    def agreement_reasons(self, judge: str) -> list[str]:
        """Say why a judge does or does not agree like the reference."""
        return list(verdicts.agreement_verdict(self.analysis, judge).reasons)

    def content(self, *, show_text: bool) -> dict[str, Any]:
        study, texts = self.analysis.study, self._texts() if show_text else None
        content = {
            **header(study.intervals),
            "labelled_by": study.gold.labelled_by,
            "roles": self.roles.to_dict(),
            "criteria": asdict(self.analysis.acceptance) | {"looks": self.analysis.look.planned},
            "look": self.analysis.look.number,
            **_analysis_json(self.analysis, texts),
            **self.settling_json(),
            "notes": self.notes,
            "warnings": self.warnings,
        }
        for name, run in self.runs.items():
            content["judges"][name] |= run.to_dict()
        if self.costs:
            content["cheapest_passing"] = cheapest(self.costs, self.passing)
            for name, each in self.costs.items():
                content["judges"][name]["cost"] = asdict(each)
        for name, types in self.audit.by_type.items():
            content["judges"][name]["by_type"] = types
        for name, detector in self.audit.detectors.items():
            content["judges"][name]["audit"] = detector
        if self.systems and self.systems_report:
            content["systems"] = self.systems
            for name, own in self.systems.judges.items():
                reasons = self.systems_report.verdict(name).reasons
                content["judges"][name]["systems"] = own.to_dict() | {"reasons": reasons}
        if (unlabelled := self.analysis.remainder.items) is not None:
            content["unlabelled"] = unlabelled
        if self.not_applicable:
            content["not_applicable"] = self.not_applicable
        if self.audit.prevalence:
            content["prevalence"] = self.audit.prevalence
        if self.audit.apart:
            content["apart"] = self.audit.apart
        if self.by:
            slices = {value: _analysis_json(part, texts) for value, part in self.slices.items()}
            content["by"] = {"column": self.by, "slices": slices, "tests": self.group_tests}
        if self.recomputed is not None:
            content["verify"] = {
                "ok": not any(figure.differs for figure in self.recomputed),
                "figures": [asdict(figure) for figure in self.recomputed],
            }
        content = plain(content)
        if not self.analysis.judges:
            content["humans"] |= plain(disagreements.as_json(self.disputes, texts))
        return content

    def blocks(self, *, show_text: bool) -> list[Block]:
        analysis, texts = self.analysis, self._texts() if show_text else {}
        blocks = [summary.title(analysis), *self.roles.blocks()]
        blocks += self.systems_report.first_screen() if self.systems_report else []
        if analysis.is_audit:
            blocks += audit.first_screen(analysis, self.audit, texts)
        else:
            blocks += [
                *summary.first_screen(analysis),
                *audit.tables(self.audit, analysis.study.gold),
            ]
        blocks += disagreements.summary(self.disputes)
        blocks += self.queue_blocks()
        if self.not_applicable:
            counts = listing(f"{name} ({count:,})" for name, count in self.not_applicable.items())
            blocks.append(Note(f"Answered not applicable: {counts}."))
        blocks += [] if self.is_criterion else cost.blocks(self.costs, self.passing)
        blocks += [Note(warning, "warning") for warning in self.warnings]
        plots = [*detail.plots(analysis), *cost.plot([analysis], self.costs, self.passing)]
        blocks += [] if analysis.is_audit else plots
        if self.by:
            blocks.append(summary.slice_table(self.by, analysis, self.slices))
            blocks += stability.notes(self.by, self.group_tests)
        if self.recomputed is not None:
            blocks.append(summary.verification(self.recomputed))
        if self.notes:
            blocks.append(Note(" ".join(self.notes), "aside"))
        if analysis.is_audit:
            blocks += audit.sections(analysis, self.audit, texts)
            blocks.append(Section("Agreement", [*summary.first_screen(analysis), *plots], "folded"))
        blocks += self.systems_report.sections() if self.systems_report else []
        blocks += [*disagreements.section(self.disputes, texts), *detail.sections(analysis, texts)]
        slices = [
            Section(
                value,
                [*summary.first_screen(part), *detail.plots(part), *detail.sections(part, texts)],
                "folded",
            )
            for value, part in self.slices.items()
        ]
        return blocks + ([Section(f"Each {self.by}", slices)] if slices else [])

    def paper(self) -> Paper:
        stopping = [self.labelling.methods()] if self.labelling else []
        paper = methods.for_paper(self.analysis, self.source, stopping)
        systems = self.systems_report.methods() if self.systems_report else ()
        return replace(paper, sentences=[*paper.sentences, *systems])

    def _texts(self) -> ItemTexts:
        """Gather the text of each item that the report cites, with the judges' reasons."""
        gold, columns = self.analysis.study.gold, self.text_columns
        if not columns and all(rater.reasons is None for rater in gold.ratings.raters.values()):
            return {}
        cited = {
            item
            for part in (self.analysis, *self.slices.values())
            for judge in part.judges.values()
            for item in judge.disagreements.items
        } | {item for detector in self.audit.detectors.values() for item in detector.false_alarms}
        cited |= {disputed.item for disputed in self.disputes.listed}
        texts = {
            item: {name: gold.columns[name][at] for name in columns if gold.columns[name][at]}
            for at, item in enumerate(gold.ratings.items)
            if item in cited
        }
        for name, rater in gold.ratings.raters.items():
            reasons = () if rater.reasons is None else rater.reasons
            for item, reason in zip(gold.ratings.items[rater.items], reasons, strict=False):
                if reason and item in texts:
                    texts[item][f"reason of {name}"] = reason
        return texts


def _analysis_json(analysis: Analysis, texts: ItemTexts | None) -> dict[str, Any]:
    """Return the keys that the whole report and each of its slices have."""
    design, scale = analysis.study.gold.design, analysis.study.scale
    return {
        "items": design.size,
        "scale": {
            "kind": scale.kind,
            "levels": scale.levels,
            "positive": scale.levels[1] if scale.has_positive else None,
        },
        "design": {**design.columns, "clusters": design.cluster_count},
        "raters": analysis.raters,
        "pairs": analysis.pairs,
        "unlisted_pairs": analysis.unlisted_pairs,
        "humans": analysis.reference,
        **({"among_judges": analysis.among_judges} if analysis.among_judges else {}),
        "judges": {name: _judge_json(analysis, name, texts) for name in analysis.judges},
    }


def _judge_json(analysis: Analysis, name: str, texts: ItemTexts | None) -> dict[str, Any]:
    decided = analysis.decisions[name]
    content: dict[str, Any] = {
        **_decisions_json(decided),
        "reasons": [
            *verdicts.agreement_verdict(analysis, name).reasons,
            *verdicts.rates_verdict(analysis, name).reasons,
        ],
        "broken": decided.broken,
        **analysis.judges[name].to_dict(),
    }
    if name in analysis.this_pool:
        content["this_pool"] = _decisions_json(analysis.this_pool[name])
    if texts is not None:
        for disagreement in content["disagreements"]:
            disagreement["text"] = dict(texts.get(disagreement["item"], {}))
    return content | {"disagreements": Records(content["disagreements"])}


def _decisions_json(decided: Decisions) -> dict[str, Any]:
    both = agreement, rates = decided.agreement, decided.rates
    return {
        "decision": agreement.outcome,
        "rate_match": _RATE_MATCH[rates.outcome],
        "shown_worse": agreement.shows_loss,
        "labels_needed": agreement.needed and agreement.needed.labels,
        "needed": {
            "decision": agreement.needed and asdict(agreement.needed),
            "rate_match": rates.needed and asdict(rates.needed),
        },
        "checks": [_check_json(check, each.confidence) for each in both for check in each.checks],
    }


def _check_json(check: Check, confidence: float) -> dict[str, Any]:
    low, high = check.worst_case_interval or (None, None)
    return {
        "name": check.name,
        "estimate": Estimate(check.estimate.value, low, high, check.estimate.reason),
        "confidence": confidence,
        "above": check.lower,
        "below": check.upper,
        "outcome": check.outcome,
    }
