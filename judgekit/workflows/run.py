"""One judge's replies to the items of a gold set, and what can be made of them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from rich.console import Console
from rich.markup import escape
from rich.progress import track

from judgekit.agreement.panel import Labels, Panel
from judgekit.agreement.scores import fit_thresholds
from judgekit.data.arrays import Mask, Texts
from judgekit.data.gold import Gold
from judgekit.data.judge import Judge
from judgekit.data.ratings import Rater, Verdict, failure_code
from judgekit.errors import JudgeError
from judgekit.judge import runner
from judgekit.judge.backends.protocol import Reply
from judgekit.judge.backends.registry import open_backend


@dataclass(frozen=True, slots=True, eq=False)
class Run:
    gold: Gold
    judge: Judge
    version: str
    #: By the position of their items in the gold set.
    replies: Mapping[int, Reply]

    @staticmethod
    def of(gold: Gold, judge: Judge, slots: Mapping[str, Texts], items: Mask) -> "Run":
        backend, positions = open_backend(judge.model), np.flatnonzero(items).tolist()
        texts = ({slot: slots[slot][at] for slot in slots} for at in positions)
        console = Console(stderr=True)
        replies = track(
            runner.replies(judge, backend, texts),
            escape(judge.model),
            len(positions),
            console=console,
            transient=True,
            disable=not console.is_terminal,
        )
        return Run(gold, judge, backend.version, dict(zip(positions, replies, strict=True)))

    def fitted_on(self, items: Mask) -> "Run":
        """The run with the thresholds that give these items the reference's rates."""
        scores = np.full(len(items), np.nan)
        scores[list(self.replies)] = [reply.score for reply in self.replies.values()]
        usable = items & ~np.isnan(scores) & self.gold.ratings.rated_by("reference")
        if not usable.any():
            raise JudgeError(
                f"{self.judge.model} scored no item that its threshold could be fitted on",
                "Run it without --fit-threshold to see why",
            )
        part = self.gold.take(usable)
        raters = part.ratings.having("reference").values()
        pool = Labels.pool(
            [Labels(rater.items[rater.ok], rater.codes[rater.ok]) for rater in raters]
        )
        panel, weights = Panel.of([pool], part.ratings.values, part.design), part.design.shares()
        shares = weights @ (panel.total(0, np.eye(panel.levels)) / panel.count()[:, None])
        thresholds = fit_thresholds(scores[usable], weights, shares)
        return replace(self, judge=replace(self.judge, thresholds=thresholds))

    def verdicts(self, items: Mask) -> dict[int, Verdict]:
        ids = self.gold.ratings.items
        return {
            at: runner.verdict(self.judge, ids[at], self.replies[at], version=self.version)
            for at in np.flatnonzero(items).tolist()
        }


def as_rater(judge: Judge, verdicts: Mapping[int, Verdict]) -> Rater:
    levels, found = judge.rubric.scale.levels, verdicts.values()
    codes = [failure_code(v.status) if v.label is None else levels.index(v.label) for v in found]
    scores = np.array([verdict.score for verdict in found], dtype=float)
    return Rater(
        role="judge",
        items=np.array(list(verdicts)),
        codes=np.array(codes),
        scores=None if np.isnan(scores).all() else scores,
        fingerprints=tuple(dict.fromkeys(verdict.fingerprint for verdict in found)),
        is_baseline=judge.is_baseline,
    )
