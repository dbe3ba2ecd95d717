"""How old a run's replayed verdicts are, and whether the model behind a name has changed."""

import time
from datetime import date

from judgekit.errors import listing, plural
from judgekit.formats.provenance import remark
from judgekit.judge.outcome import MOST_VERSIONS, Outcome
from judgekit.judge.progress import print_status
from judgekit.report.result import command
from judgekit.report.wording import with_age

_DAY = 86_400


class Freshness:
    """What one command has seen of a model's versions, and of the age of its cached verdicts.

    ``earlier_version`` is that of the model's latest verdict from before the command.
    """

    def __init__(self, model: str, earlier_version: str | None) -> None:
        self._model, self._earlier, self._started = model, earlier_version, time.time()
        #: Those of the judge that is running, and those of the command's earlier judges.
        self._versions: dict[str, None] = {}
        self._others: dict[str, None] = {}
        self._replayed, self._oldest = 0, self._started
        self._has_called, self._told = False, set[str]()

    def see(self, outcome: Outcome, *, is_new: bool) -> None:
        """Take note of an outcome that a call gave, or that the cache held."""
        self._has_called |= is_new
        # A batch's verdicts, and those on a further criterion, come from the cache and are new.
        if (made := outcome.made) and (made < int(self._started) or not self._has_called):
            self._replayed += 1
            self._oldest = min(self._oldest, made)
        version, model = outcome.model_version, self._model
        if not version or len(self._versions) >= MOST_VERSIONS:
            return
        self._versions[version] = None
        if is_new and self._earlier not in (None, version) and self._is_first("changed"):
            changed = (
                f"{model} now answers as {version}, and its earlier verdicts in the cache came "
                f"from {self._earlier}."
            )
            remark(changed)
            print_status(changed)  # A long run is worth stopping.

    def report(self) -> None:
        """At the end of a judge's run, warn of mixed versions and of old cached verdicts.

        A report already warns of a judge that mixes versions, and not of judges that differ.
        """
        own, self._versions = self._versions, {}
        self._others |= own
        if len(self._others) > 1 and self._is_first("mixed"):
            clear = command("cache", "clear", "--model", self._model)
            remedy = f"To have one version of {self._model} give every verdict, run: {clear}"
            if len(own) > 1:
                print_status(remedy)
            else:
                remark(f"The judges' verdicts mix the versions {listing(self._others)}. {remedy}")
        if self._replayed and self._is_first("age"):
            age = (
                f"Replayed {plural(self._replayed, 'verdict')} of {self._model} from the cache, "
                f"the oldest from {with_age(date.fromtimestamp(self._oldest))}."
            )
            # A report stays the same, to the byte, when its command is run again straight away.
            (remark if self._started - self._oldest >= _DAY else print_status)(age)

    def _is_first(self, topic: str) -> bool:
        """Return whether a topic is new to this command. After this, it is not."""
        is_first = topic not in self._told
        self._told.add(topic)
        return is_first
