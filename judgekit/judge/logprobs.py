"""Each level's probability, from the candidates for the token at which a verdict starts."""

import math
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

from judgekit.judge.backends.protocol import Token

_PUNCTUATION = " \t\r\n*_`\"'.,:;!?()[]{}"
#: A level that is not among the candidates counts as 0 only if it must be below this share.
_NEGLIGIBLE = 0.05


def level_chances(
    tokens: Sequence[Token], said: str, key: str | None, meanings: Mapping[str, str]
) -> Mapping[str, float]:
    """All are 0 where the tokens cannot tell.

    ``said`` is the verdict as the reply spelt it, ``key`` the JSON key that it would stand under,
    and ``meanings`` the level for each folded word.
    """
    chances, nothing = defaultdict[str, float](float), defaultdict[str, float](float)
    token = _token_at(tokens, said, key)
    if token is None or not token.candidates:
        return nothing
    for candidate, logprob in token.candidates.items():
        start = candidate.casefold().strip(_PUNCTUATION)
        meant = {level for word, level in meanings.items() if start and word.startswith(start)}
        if len(meant) > 1:  # As 1 starts both 1 and 10: this token does not decide.
            return nothing
        for level in meant:
            chances[level] += math.exp(min(logprob, 0))
    most_unseen = math.exp(min(0, *token.candidates.values()))
    unseen = set(meanings.values()) - chances.keys()
    return nothing if unseen and most_unseen > _NEGLIGIBLE * sum(chances.values()) else chances


def _token_at(tokens: Sequence[Token], said: str, key: str | None) -> Token | None:
    text = "".join(token.text for token in tokens)
    keyed = list(re.finditer(rf'(?i)(?<!\\)"{re.escape(key)}"\s*:', text)) if key else []
    at = text.find(said, keyed[-1].end()) if keyed else text.rfind(said)
    for token in tokens if said and at >= 0 else ():
        if at < len(token.text):
            return token
        at -= len(token.text)
    return None
