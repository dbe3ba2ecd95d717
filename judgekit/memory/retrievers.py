"""One person's history of turns, and the built-in ways to retrieve from it.

BM25 indexes a history once. The cost of a query is then proportional to the number of earlier turns
that share a word with it, which `tests.benchmarks.retrieval` measures.
"""

import re
import unicodedata
from bisect import bisect_left
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, islice
from random import Random

import numpy as np

from judgekit.data.arrays import Floats, Ints
from judgekit.data.conversation import Turn

#: BM25's term saturation and length normalisation, at the defaults of bm25s.
_K1, _B = 1.5, 0.75
# Thai, Lao, Burmese, Khmer, kana, Han and Hangul: spaces do not mark off their words.
_UNSPACED = re.compile(
    "([\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]+)"
)


@dataclass(frozen=True, eq=False)
class History:
    """One person's turns in time order. A position is an index into ``turns``.

    Each retriever returns the positions of its best ``k`` turns before ``before``, best first, or
    of all that it can choose from if those are fewer. Sort them for time order.
    """

    turns: tuple[Turn, ...]

    @cached_property
    def positions(self) -> dict[str, int]:
        """The position of each turn, by its id."""
        return {turn.id: at for at, turn in enumerate(self.turns)}

    def recency(self, before: int, k: int) -> list[int]:
        """Retrieve the latest turns."""
        return list(range(before)[::-1][:k])

    def user_recency(self, before: int, k: int) -> list[int]:
        """Retrieve the user's own latest messages."""
        end = bisect_left(self._user_positions, before)
        return self._user_positions[max(end - k, 0) : end][::-1]

    def bm25(self, text: str, before: int, k: int) -> list[int]:
        """Retrieve by BM25 on each turn's speaker and text. Ties, even at 0, go to the earlier."""
        scores = self._index.scores(text, before)
        cutoff = np.partition(scores, -k)[-k] if before > k else 0
        best = np.flatnonzero(scores >= cutoff)
        return [int(at) for at in best[np.argsort(-scores[best], kind="stable")[:k]]]

    def random(self, seed: str, before: int, k: int) -> list[int]:
        """Draw turns. With the query's id in ``seed``, no other query affects the draw."""
        return Random(seed).sample(range(before), min(k, before))

    def oracle(self, evidence: Collection[int], before: int, k: int) -> list[int]:
        """Retrieve the evidence itself."""
        return [at for at in evidence if at < before][:k]

    def broken_oracle(self, evidence: Collection[int], before: int, k: int) -> list[int]:
        """Retrieve the latest turns that are not evidence."""
        return list(islice((at for at in reversed(range(before)) if at not in evidence), k))

    @cached_property
    def _user_positions(self) -> list[int]:
        return [at for at, turn in enumerate(self.turns) if turn.role == "user"]

    @cached_property
    def _index(self) -> "BM25Index":
        return BM25Index([f"{turn.speaker} {turn.text}" for turn in self.turns])


def histories(turns: Iterable[Turn]) -> dict[str, History]:
    """Return each person's history, from the turns of a corpus."""
    return {person: History(tuple(own)) for person, own in groupby(turns, lambda t: t.person)}


class BM25Index:
    """Lucene's form of BM25 (Robertson and Zaragoza, 2009), over any prefix of some texts.

    The scores that bm25s stores depend on each term's IDF and on the mean length of all the texts,
    so later texts would affect a ranking. An index for each query would take quadratic time.
    Instead both are divided out of one index, and `scores` puts in those of the prefix.
    """

    def __init__(self, texts: Sequence[str]) -> None:
        import bm25s  # Slow to import, and most commands never search.

        documents = [tokenise(text) for text in texts]
        lengths = np.array([len(document) for document in documents])
        self._total_lengths = np.cumsum([0, *lengths])
        if not self._total_lengths[-1]:
            return
        self._index = bm25s.BM25(k1=_K1, b=_B, method="lucene", dtype="float64")
        self._index.index(documents, create_empty_token=False, show_progress=False)
        stored = self._index.scores
        self._starts, counts = stored["indptr"], np.diff(stored["indptr"])
        order = np.lexsort((stored["indices"], np.repeat(np.arange(len(counts)), counts)))
        self._postings = stored["indices"][order].astype(np.intp)
        # A stored score is idf / (1 + k1 / tf * (1 - b + b * length / mean)). Recover k1 / tf.
        ratio = np.repeat(_idf(counts, len(texts)), counts) / stored["data"][order] - 1
        ratio /= 1 - _B + _B * lengths[self._postings] / lengths.mean()
        self._fixed, self._by_length = 1 + (1 - _B) * ratio, _B * lengths[self._postings] * ratio

    def scores(self, text: str, before: int) -> Floats:
        """Return the scores that an index of the first ``before`` texts alone would give them."""
        scores = np.zeros(before)
        if not self._total_lengths[before]:
            return scores
        mean_length = self._total_lengths[before] / before
        for term, count in Counter(self._index.get_tokens_ids(tokenise(text))).items():
            start, end = self._starts[term : term + 2]
            frequency = int(self._postings[start:end].searchsorted(before))
            span, weight = slice(start, start + frequency), count * _idf(frequency, before)
            term_scores = weight / (self._fixed[span] + self._by_length[span] / mean_length)
            np.add.at(scores, self._postings[span], term_scores)
        return scores.round(9)


def tokenise(text: str) -> list[str]:
    """Split text into words, with no stemming or stop words.

    Scripts without spaces give character unigrams and bigrams.

    >>> tokenise("Zoë's in 東京!")
    ['zoë', 's', 'in', '東', '京', '東京']
    """
    parts = _UNSPACED.split(unicodedata.normalize("NFKC", text).casefold().translate(_LETTERS))
    tokens = " ".join(parts[::2]).split()
    for run in parts[1::2]:
        tokens += [*run, *(run[at : at + 2] for at in range(len(run) - 1))]
    return tokens


def _idf(document_frequency: Ints | int, size: int) -> Floats:
    idf: Floats = np.log1p((size - document_frequency + 0.5) / (document_frequency + 0.5))
    return idf


class _Letters(dict[int, str]):
    r"""Turns all but letters, digits and combining marks into spaces. ``\w`` would cut at marks."""

    def __missing__(self, code: int) -> str:
        kept = unicodedata.category(chr(code))[0] in "LNM" and not 0xFE00 <= code <= 0xFE0F
        return self.setdefault(code, chr(code) if kept else " ")


_LETTERS = _Letters()
