"""The result of `derive`, and its report."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from judgekit.errors import listing, plural
from judgekit.memory.derivation.messages import RECENT_TURNS, LabelSummary
from judgekit.memory.options import DeriveOptions
from judgekit.memory.queries import PROPORTIONAL
from judgekit.memory.scoring.report import means_plot, means_table
from judgekit.memory.scoring.result import InstrumentResult
from judgekit.report.blocks import Badge, Block, Note, Section, Table, Title, Verdict
from judgekit.report.numbers import percent
from judgekit.report.result import command

_LOWER_BOUND = (
    "It is a lower bound: a referent that stage one missed or was not shown is never recovered, "
    "since later stages only drop citations. That holds as far as the citations that the model "
    "confirmed are right, which people have not checked."
)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class DerivationResult(InstrumentResult):
    """Where the model-labelled messages were written, and how many of them need memory.

    In JSON, ``memory_rate`` has the ``recorded`` and ``strict`` rates of the proportional stratum,
    with ``bounds`` for the withdrawn and failed messages. ``strata`` has each stratum's counts, and
    ``partial_history`` counts the messages whose history the first stage did not see whole.
    """

    path: Path
    options: DeriveOptions
    #: In the whole corpus.
    user_turns: int
    labels: LabelSummary
    #: The questions whose judge gives no reasons.
    unexplained: Sequence[str]

    @property
    def broken(self) -> bool:
        """Failures add up over the stages, though each stage's own may be few."""
        failed = sum(map(len, self.labels.failures.values()))
        return self.run.broken or failed > self.options.acceptance.max_failed * self.labels.items

    def own_figures(self) -> Mapping[str, object]:
        return {
            "output": str(self.path),
            "window": self.options.window,
            "candidates": self.options.candidates,
            "labelled_by": "model",
            "items": self.labels.items,
            "memory_rate": self.labels.memory_rate,
            "caution": _LOWER_BOUND,
            "strata": {name: asdict(counts) for name, counts in self.labels.strata.items()},
            "partial_history": self.labels.partial_history,
        }

    def own_findings(self) -> Iterator[Block]:
        strata, rates = self.labels.strata, self.labels.memory_rate
        size = f"{self.labels.items:,} of {plural(self.user_turns, 'user turn')}"
        yield Title(f"Wrote {self.path}", f"{size}, model-labelled by {self.options.model}")
        yield _counts_table("Outcomes", {name: each.outcomes for name, each in strata.items()})
        tiers = {name: each.tiers for name, each in strata.items()}
        yield _counts_table("Tiers of those kept or demoted", tiers)
        title = "Messages that need memory (model-labelled, proportional stratum only)"
        strict = "Strict leaves out a message whose referent is stated in the turns just before it."
        yield means_table(title, rates, caption=strict)
        if count := sum(each.assistant_only for each in strata.values()):
            needing = plural(sum(each.needs_memory for each in strata.values()), "message")
            yield Note(
                f"Of {needing} needing memory in any stratum, {count:,} had it from the "
                "assistant's turns alone (assistant_only), so the user may never have said it."
            )
        yield self._verdict()
        if (plot := means_plot(title, "share of the user's messages", rates)).marks:
            yield Section("The rates", [plot])

    def _verdict(self) -> Verdict:
        question, rate = "Can this rate be quoted?", self.labels.memory_rate["recorded"]
        if not rate.items:
            reasons = ["No sampled message has a label."]
            return Verdict(question, Badge("NO", "bad"), reasons=reasons)
        answer, reasons = "AS A MODEL-LABELLED LOWER BOUND", [_LOWER_BOUND]
        if rate.bounds:
            low, high = map(percent, rate.bounds)
            reasons.append(
                f"It leaves out {plural(rate.lacking, 'withdrawn or failed message')}, which may "
                f"be unlike the rest. With them the recorded rate is between {low} and {high}."
            )
        if rate.lacking > self.options.acceptance.max_failed * (rate.items + rate.lacking):
            answer, reasons = "ONLY AS A RANGE", reasons[::-1]
        return Verdict(question, Badge(answer, "open"), reasons=reasons)

    def own_notes(self) -> Iterator[str]:
        if partial := self.labels.partial_history:
            yield (
                f"For {partial:,} of {plural(self.labels.items, 'message')}, stage one saw only "
                "the latest turns and the best matches by BM25, which can miss a source that is "
                "in other words. --candidates shows it more."
            )
        if self.options.profile is None:
            yield "With no --profile, no message is intermediate."
        yield from self.reading_notes

    def own_warnings(self) -> Iterator[str]:
        options, strata = self.options, self.labels.strata
        for (stage, status), ids in self.labels.failures.items():
            yield (
                f"{plural(len(ids), 'message')} failed at the {stage} stage as {status}, and got "
                f"no label: {listing(ids, 3)}. The file has each reason, under stages."
            )
        for name in self.unexplained:
            yield (
                f"The judge of {name} gives no reasons. To keep them, calibrate one with --explain."
            )
        yield from self.reading_warnings
        for name, requested in ((PROPORTIONAL, options.size), ("abstention", options.abstention)):
            drawn = strata[name].items if name in strata else 0
            if requested and drawn < requested:
                yield (
                    f"The {name} stratum has {drawn:,} of the {requested:,} messages asked for: "
                    "there are no more."
                )
        if options.enriched is not None and "enriched" not in strata:
            yield "The enriched stratum is empty: no user turn outside the sample is flagged."

    def own_next_step(self) -> str:
        if self.broken:
            return "run this again to retry the failures, or with a stronger model"
        new = command("round", "new", "check", self.path)
        flags = "--rubric needs-memory --judge needs_memory_strict --gold checked --annotators A,B"
        return f"have people check a sample, blind: {new} {flags}"

    def methods(self) -> str:
        options = self.options
        return (
            f"Messages were model-labelled by {options.model} in five stages, after RealCompanion "
            "and with judgekit's own tier rules. Each was read with the "
            f"{options.window + RECENT_TURNS} turns before it and up to {options.candidates} older "
            "ones chosen by BM25. The memory rate is that of a simple random sample of the user's "
            f"turns (seed {options.intervals.seed}), without those that were withdrawn or failed, "
            f"and its intervals are clustered by person. {_LOWER_BOUND}"
        )


def _counts_table(title: str, by_stratum: Mapping[str, Mapping[str, int]]) -> Table:
    rows = [[name, *(f"{n:,}" for n in counts.values())] for name, counts in by_stratum.items()]
    return Table(title, ["stratum", *by_stratum[PROPORTIONAL]], rows)
