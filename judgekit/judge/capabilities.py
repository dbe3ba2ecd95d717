"""What a model accepts: learnt from its first call, remembered in the cache, and told to users.

By default judgekit asks for structured output and log-probabilities, which not every model offers.
Each such `Feature` is given up once the model rejects it. If the model has already accepted it in
this run, it is left out only for the item that was rejected.
"""

from collections.abc import Collection
from dataclasses import replace

from judgekit.data.judge import Judge, digest
from judgekit.judge.backends import registry
from judgekit.judge.backends.protocol import FEATURES, FEWER_LOGPROBS, Feature, Reply, Request
from judgekit.judge.cache_store import CacheStore
from judgekit.judge.progress import print_status

#: What is learnt is trusted for so many seconds, since a server can be upgraded. To learn it again
#: costs one rejected request.
_TRUSTED_FOR = 7 * 86_400
_NO_SCORES = (
    "no scores, as it gives no log-probabilities. Its verdicts count all the same, but it has no "
    "AUROC, and a threshold needs --repeats"
)
_LOSSES: dict[Feature, str] = {
    "schema": "no structured output, so more of its replies may be unreadable",
    "top_logprobs": f"only {FEWER_LOGPROBS} candidates a token, so a few verdicts may lack a score",
}


class Capabilities:
    """The features that one judge's model is known to lack.

    ``told`` has what the command has said so far, so that nothing is said twice.
    """

    def __init__(self, judge: Judge, store: CacheStore, request: Request, told: set[str]) -> None:
        self._judge, self._store, self._told = judge, store, told
        self._key = digest([judge.model, judge.settings, request.schema, request.logprobs])
        self._is_hosted = registry.is_hosted(judge.model)
        known = store.capabilities(self._key, _TRUSTED_FOR) if self._is_hosted else None
        lacking, has_answered = known or ((), False)
        self.lacking: set[Feature] = {feature for feature in FEATURES if feature in lacking}
        #: Whether the model has answered a request that did without them.
        self.are_known = has_answered
        #: Those that it has accepted in this run.
        self._accepted: set[Feature] = set()
        # Repeats give a score of their own, and a comparison of two candidates has none.
        self._wants_scores = request.logprobs and judge.repeats == 1 and not judge.rubric.candidates
        self._has_replied = False
        if judge.thresholds is not None and "logprobs" in self.lacking:  # It is of no use without.
            self.lacking.discard("logprobs")
            self.are_known = False

    def adapt(self, request: Request, also: Collection[Feature] = ()) -> Request:
        """Return the request without the features that the model lacks, or those in ``also``."""
        if not (omitted := self.lacking.union(also)):
            return request
        return replace(
            request,
            logprobs=request.logprobs and "logprobs" not in omitted,
            schema=None if "schema" in omitted else request.schema,
            omitted=tuple(sorted(omitted)),
        )

    def give_up(self, features: Collection[Feature]) -> None:
        """Remember that the model has rejected these features."""
        self._remember(self.lacking.union(features), self.are_known)

    def take_back(self, features: Collection[Feature]) -> None:
        """Undo `give_up`, since the request was rejected without these features too."""
        self._remember(self.lacking.difference(features), self.are_known)

    def learn(self, sent: Request) -> None:
        """Remember that the model has answered this request.

        If it has ever accepted a feature, then to reject it was that item's fault, and not a lack.
        """
        self._accepted.update(feature for feature in FEATURES if sent.asks_for(feature))
        self._remember(self.lacking | ({*sent.omitted} - self._accepted), are_known=True)

    def _remember(self, lacking: set[Feature], are_known: bool) -> None:
        if (lacking, are_known) != (self.lacking, self.are_known) and self._is_hosted:
            model = self._judge.model
            self._store.keep_capabilities(self._key, model, sorted(lacking), answered=are_known)
        self.lacking, self.are_known = lacking, are_known

    def tell_losses(self, reply: Reply) -> None:
        """Warn, once each, of the features that a reply shows the model or its server to lack."""
        judge, cap = self._judge, self._judge.max_tokens
        if cap and reply.output_tokens > 2 * cap + 10:  # Servers count a few tokens of their own.
            self._tell(f"its server ignores --max-tokens, and wrote {reply.output_tokens:,}", "cap")
        if self._has_replied or reply.stop != "complete" or not self._is_hosted:
            return
        self._has_replied = True
        if self._wants_scores and not reply.tokens:
            effort = judge.params.get("reasoning_effort")
            may_help = registry.is_reasoning_model(judge) and effort != "none"
            hint = ". It may give them with --param reasoning_effort=none" if may_help else ""
            self._tell(_NO_SCORES + hint, "logprobs")
        for feature in self.lacking.intersection(_LOSSES):
            if feature == "schema" or (self._wants_scores and reply.tokens):
                self._tell(_LOSSES[feature], feature)

    def _tell(self, loss: str, topic: str) -> None:
        if (key := f"{self._judge.model} {topic}") not in self._told:
            self._told.add(key)
            print_status(f"{self._judge.model}: {loss}.")
