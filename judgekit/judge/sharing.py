"""Finding the judges of one command that send the same request, so that it is paid for once.

The cache holds verdicts, under keys that cover how a reply is read. So where two judges differ only
in that, the replies themselves are kept until the run ends, and the second judge reads the first's.
"""

from collections import defaultdict
from dataclasses import dataclass, field, replace

from judgekit.data.judge import Judge, digest
from judgekit.judge.backends import registry
from judgekit.judge.prompt import prompt_builder, wants_logprobs


def request_signature(judge: Judge) -> str | None:
    """Return a hash of all that a judge sends besides an item's text.

    It is None unless the back end is a provider's API, since any other may use more of the judge.
    """
    if not registry.is_hosted(judge.model):
        return None
    builder = prompt_builder(judge)
    template = builder.render({slot: f"<{column}>" for slot, column in judge.columns.items()})
    sent = {key: part for key, part in judge.settings.items() if key not in ("clip", "label_only")}
    return digest([judge.model, sent, template, builder.schema, wants_logprobs(judge)])


@dataclass(slots=True)
class SharedRequests:
    """The judges of one command, grouped by the request that they send."""

    _fingerprints: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    _readers: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))

    def expect(self, judge: Judge) -> None:
        """Take note of a judge that is going to be run."""
        if signature := request_signature(judge):
            whole = replace(judge, rubric=judge.asked, part_of=None, thresholds=None)
            self._fingerprints[signature].add(whole.fingerprint)

    def readers(self, judge: Judge, config_hash: str) -> list[str]:
        """Return the cache's hashes of those that have sent this judge's request, and its own.

        There are none if no other judge sends it.
        """
        signature = request_signature(judge)
        if signature is None or len(self._fingerprints[signature]) < 2:
            return []
        if config_hash not in self._readers[signature]:
            self._readers[signature].append(config_hash)
        return self._readers[signature]
