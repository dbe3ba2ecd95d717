"""Strengths of systems from pairwise votes, by the model of Bradley and Terry (1952).

The log-odds that one system beats another is the difference of their strengths. A tie is half a
win, and the strengths are centred on zero. Their errors are those of the sandwich estimator (Huber,
1967) over the units that were sampled, so they hold even where the model fits badly.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import expit

from judgekit.agreement.gaps import LinearScores, PairedScores, Scores
from judgekit.agreement.jackknife import Errors
from judgekit.data.arrays import Floats, Ints, Mask, sum_by

#: The residual of the vote that each system's sample may have missed. A win and a loss at even odds
#: add as much variance.
_UNSEEN_RESIDUAL = 0.5**0.5
_MAX_ITERATIONS = 200


@dataclass(frozen=True, eq=False, kw_only=True)
class Votes:
    """Votes between two systems each. A vote with no weight is ignored."""

    names: Sequence[str]
    #: The first system of each vote and the second, as positions in ``names``.
    pairs: Ints
    #: What the first system got: 1, a half or 0. It is NaN where the judgement failed.
    outcomes: Floats
    weights: Floats
    #: Each vote's cluster or prompt, or None if the votes are independent.
    units: Ints | None
    #: If it is given, the other votes are left out of the fit, and enter its worst-case bounds.
    used: Mask | None = None

    @property
    def count(self) -> int:
        """The number of systems."""
        return len(self.names)

    @cached_property
    def counted(self) -> Mask:
        """The votes that have a weight, between two different systems."""
        counted: Mask = (self.weights > 0) & (self.pairs[0] != self.pairs[1])
        return counted

    @cached_property
    def cast(self) -> Mask:
        """Those of them that have an outcome."""
        return self.counted & ~np.isnan(self.outcomes) & (True if self.used is None else self.used)

    def table(self, amounts: Floats | float, among: Mask) -> Floats:
        """Sum an amount over some votes, by the first system (rows) and the second."""
        sums = sum_by(self._cells, np.where(among, amounts, 0), self.count**2)
        return sums.reshape(self.count, self.count)

    @cached_property
    def _cells(self) -> Ints:
        cells: Ints = self.pairs[0] * self.count + self.pairs[1]
        return cells

    def tally(self) -> Ints:
        """Count each system's (rows) wins, losses and ties against each other one, unweighted."""
        sides = self.outcomes > 0.5, self.outcomes < 0.5, self.outcomes == 0.5
        won, lost, tied = (self.table(1.0, self.cast & side) for side in sides)
        return np.stack([won + lost.T, lost + won.T, tied + tied.T], axis=-1).astype(np.intp)


@dataclass(frozen=True, eq=False, kw_only=True)
class _Fit:
    """The strengths of greatest likelihood, with the votes that they rest on."""

    votes: Votes
    values: Floats
    reasons: list[str | None]
    #: The generalised inverse of the information matrix.
    loadings: Floats
    #: The votes between systems that have a strength, and each vote's residual, which is else 0.
    fitted: Mask
    residuals: Floats

    @staticmethod
    def of(votes: Votes, if_none: str) -> "_Fit":
        shares = votes.outcomes, 1 - votes.outcomes
        won, lost = (votes.table(votes.weights * share, votes.cast) for share in shares)
        wins = won + lost.T
        ranked, reasons = _comparable(wins, if_none)
        values, loadings = np.full(votes.count, np.nan), np.zeros_like(wins)
        if ranked.any():
            block = np.ix_(ranked, ranked)
            values[ranked], loadings[block] = _maximise_likelihood(wins[block])
        residuals = votes.outcomes - expit(values[votes.pairs[0]] - values[votes.pairs[1]])
        fitted = votes.cast & ~np.isnan(residuals)
        return _Fit(
            votes=votes,
            values=values,
            reasons=reasons,
            loadings=loadings,
            fitted=fitted,
            residuals=np.where(fitted, residuals, 0),
        )

    def errors(self, residuals: Floats) -> Errors:
        """Credit each vote's residual to its first system, and debit it to its second."""
        votes = self.votes
        return Errors.of(
            votes.pairs, votes.count, residuals, votes.weights * self.fitted, votes.units
        )

    def scores(self, errors: Errors) -> LinearScores:
        step, slack = _UNSEEN_RESIDUAL, self._slack()
        return LinearScores.of(
            self.votes.names,
            self.values,
            self.reasons,
            errors,
            self.loadings,
            step=step,
            slack=slack,
        )

    def _slack(self) -> Floats:
        """Return how far each strength could fall and rise, were the votes that lack cast.

        It is one step of Newton's method, in which each such vote goes whichever way moves that
        strength the most. The step leaves out the information in those votes, and so errs wide.
        """
        votes, slack = self.votes, np.zeros((2, self.votes.count))
        if not (lacking := votes.counted & ~votes.cast).any():
            return slack
        chances = expit(self.values[:, None] - self.values)
        least, most = (
            votes.table(votes.weights * np.nan_to_num(votes.outcomes, nan=end), lacking)
            - votes.table(votes.weights, lacking) * chances
            for end in (0, 1)
        )
        first, second = np.nonzero(np.nan_to_num(np.abs(least) + np.abs(most)))
        residuals = np.array([least[first, second], most[first, second]])
        for system, loadings in enumerate(self.loadings):
            moves = residuals * (loadings[first] - loadings[second])
            slack[:, system] = -moves.min(axis=0).sum(), moves.max(axis=0).sum()
        return np.maximum(slack, 0)


def strengths(votes: Votes, if_none: str) -> LinearScores:
    """Return each system's strength. ``if_none`` is the reason for one that has no votes."""
    fit = _Fit.of(votes, if_none)
    return fit.scores(fit.errors(fit.residuals))


def corrected_strengths(
    labelled: Votes, judged: Votes, reasons: tuple[str, str]
) -> tuple[Scores, Scores, Scores]:
    """Return the strengths by the labels, by the judge, and by the judge corrected by the labels.

    Both are the same votes, of which the sample alone has weight in ``labelled``. ``reasons`` are
    those for a system with no labels, and with no verdicts.

    This is power-tuned prediction-powered inference (Angelopoulos, Duchi and Zrnic, 2023), taken
    one Newton step from the labels' own fit. The judge's residuals add up to zero over the pool, so
    whatever they add up to in the sample shows how the sample happened to err. A share of that is
    taken off, which is the slope of the labels' residuals on the judge's.
    """
    people, judge = _Fit.of(labelled, reasons[0]), _Fit.of(judged, reasons[1])
    of_pool, control = judge.errors(judge.residuals), judge.residuals * people.fitted
    weighted = labelled.weights**2 * control
    slope = np.clip(weighted @ people.residuals / (float(weighted @ control) or 1), 0, 1)
    imbalance = labelled.table(labelled.weights * control, people.fitted)
    step = people.loadings @ (imbalance.sum(axis=1) - imbalance.sum(axis=0))
    by_judge, own = judge.scores(of_pool), people.errors(people.residuals - slope * control)
    corrected = replace(people, values=people.values - slope * step).scores(own)
    # An error in the judge's strengths moves each residual of the sample, and so the correction.
    chances = np.nan_to_num(expit(judge.values[:, None] - judge.values))
    played = labelled.table(labelled.weights, people.fitted & judge.fitted)
    passed_on = slope * people.loadings @ _information(played + played.T, chances)
    cross = PairedScores(corrected, by_judge).cross_covariance @ passed_on.T
    covariance = (
        corrected.covariance + cross + cross.T + passed_on @ by_judge.covariance @ passed_on.T
    )
    return (
        people.scores(people.errors(people.residuals)),
        by_judge,
        replace(corrected, covariance=covariance),
    )


def _information(played: Floats, chances: Floats) -> Floats:
    """Return Fisher's information in so many games between each two systems, at these chances."""
    curvature = played * chances * chances.T
    information: Floats = np.diag(curvature.sum(axis=1)) - curvature
    return information


def _comparable(wins: Floats, if_none: str) -> tuple[Mask, list[str | None]]:
    """Mark the systems that have a strength, and say of each other one why it has none.

    Strengths are finite only among systems of which each has beaten each other through some chain
    of wins and ties (Ford, 1957). If most of the systems form such a group, those are ranked.
    """
    from scipy.sparse.csgraph import connected_components  # It is slow to import.

    has_won, has_lost = wins.sum(axis=1) > 0, wins.sum(axis=0) > 0
    linked, group = (
        connected_components(wins > 0, connection=how)[1] for how in ("weak", "strong")
    )
    sizes, mixed = np.bincount(group), has_won & has_lost
    ranked = (group == sizes.argmax()) & (sizes.max() > max(mixed.sum() / 2, 1))
    is_connected = len(set(linked[has_won | has_lost])) == 1

    def reason(system: int) -> str:
        if not mixed[system]:
            never = "loses" if has_won[system] else "wins"
            has_votes = has_won[system] or has_lost[system]
            return f"it never {never}, so its strength has no bound" if has_votes else if_none
        if is_connected or (ranked.any() and linked[system] == linked[ranked][0]):
            return "all the votes between its group of systems and the others go one way"
        return "no chain of comparisons connects it with the other systems"

    return ranked, [None if ranked[at] else reason(at) for at in range(len(wins))]


def _maximise_likelihood(wins: Floats) -> tuple[Floats, Floats]:
    """Return the centred strengths and their inverse information, by Newton's method.

    Each step is shortened as Bach (2010) shows to be safe for a logistic likelihood.
    """
    values, total, centre = np.zeros(len(wins)), wins.sum(), 1 / len(wins)
    played = (wins + wins.T) / total
    for _ in range(_MAX_ITERATIONS):
        chances = expit(values[:, None] - values)
        # The information is singular, since a constant may be added to all the strengths.
        inverse = np.linalg.inv(_information(played, chances) + centre) - centre
        step = inverse @ (wins / total - played * chances).sum(axis=1)
        if (reach := np.ptp(step)) < 1e-11:
            break
        values += step * np.log1p(reach) / reach
    return values - values.mean(), inverse / total
