"""The groups of options that commands share. `judgekit.data.option_group` explains the form."""

import json
import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from numbers import Real
from typing import Annotated, Any, ClassVar, Literal, TypeAlias

from judgekit.data.option_group import (
    Aliases,
    Column,
    FilePath,
    Names,
    Pairs,
    Syntax,
    as_names,
    flag_of,
    group,
    names_in,
    option,
    pairs_in,
    repeatable,
    several,
)
from judgekit.data.scale import KINDS, Kind
from judgekit.errors import InputError, quote

#: The draws behind an interval, unless a method needs more.
DRAWS = 4000
HIGHEST_CONFIDENCE = 1 - 1e-12
MOST_LOOKS = 20
#: The length of a queue, unless another is asked for.
MOST_LABELS = 400
_MARGIN_REMEDY = "Give a fraction from 0 to 1, such as 0.1, or a percentage, such as 20%"

LabelledBy = Literal["human", "model"]
#: A judge as the user names one: a column or rater, a file of verdicts or a judge file; or, from
#: Python, a DataFrame of verdicts, a `Judge` or a function.
#: `judgekit.judge.sources` finds out which.
JudgeSpec: TypeAlias = object
_JUDGE = "str, path, DataFrame, Judge or function"
OneJudge: TypeAlias = Annotated[JudgeSpec | None, Syntax(_JUDGE)]
Judges: TypeAlias = Annotated[tuple[JudgeSpec, ...], repeatable(f"{_JUDGE}, or a list of them")]
#: One column of systems, or two for pairwise votes. It is kept as it is written in a flag.
SystemColumns: TypeAlias = Annotated[
    str | None, Syntax("str or list", lambda _, value: as_names(names_in(value)))
]
#: A bundled rubric's name, a path or a `Rubric`; or several, which are then criteria.
RubricSpec: TypeAlias = Annotated[
    Any,
    Syntax(
        "str, path or Rubric, or a list of them",
        from_words=lambda words: words if len(words) > 1 else words[0],
    ),
]


@dataclass(frozen=True, slots=True, kw_only=True)
class TableOptions:
    """How to read a table of labels. Whatever is not given is inferred."""

    SECTION: ClassVar = "Reading labels"

    item: Names = option((), "The column or columns that identify an item.", "COL[,COL]")
    raters: Names = option((), "The humans, or whatever reference stands in for them.", "A,B")
    adjudicated: Column = option(None, "Settled labels, used for precision and recall.", "NAME")
    rater_column: str | None = option(None, "In a long table, who gave each label.", "COL")
    label_column: str | None = option(None, "In a long table, the labels.", "COL")
    raters_in_rows: bool = option(False, "Each row is a rater, and each column an item.")
    sheet: Names = option((), "A workbook's sheets, read as files named after them.", "A[,B]")
    question: str | None = option(None, "In an export, the question or metric to use.", "NAME")
    annotator: Aliases = option({}, "A name for an account in an export, such as 2=ann.", "ID=NAME")
    score: Pairs = option({}, "A judge's scores.", "JUDGE=COL")
    criterion: str | None = option(None, "With a row for each criterion, its name.", "COL")
    criteria: Names = option((), "The criteria to take; in a wide table, their columns.", "A,B")
    multi_label: str | None = option(None, "A cell is a set of labels, with this between.", "SEP")
    not_applicable: Names = option((), "Codes for a question that does not apply.", "CODE")
    labelled_by: LabelledBy | None = option(None, "Who made the reference.")
    scale: Kind | None = option(None, f"One of {', '.join(KINDS)}.", "KIND")
    levels: Names = option(
        (), "The levels, lowest first if ordinal. Of two, the last is positive.", "A,B,C"
    )
    positive: Names = option(
        (), "What counts as positive. Makes any scale binary.", "LEVEL[,LEVEL]"
    )
    off_scale: Literal["fail", "clip"] = option(
        "fail", "What to do with a judge's label that is off the scale."
    )
    cluster: Column = option(None, "Whose item it is: a person, conversation or query.", "COL")
    stratum: Column = option(None, "The stratum that it was sampled from, or: verdict.", "COL")
    weight: Column = option(None, "How many items it stands for.", "COL")
    apart: Names = option((), "Strata gathered on purpose, which enter no rate.", "STRATUM")
    only_flagged: bool | None = option(
        None, "Whether only the items that the judge flagged were checked."
    )
    by: Column = option(None, "Also report each value of this column apart.", "COL")
    split: Literal["all", "dev", "test"] = option("all", "Which items count.")
    #: Not an option: the columns that a judge is to read, which therefore hold no labels or ids.
    slots: tuple[str, ...] = ()
    #: Not an option: the one or two columns of ``--system``, for a command that has that flag.
    systems: tuple[str, ...] = ()
    #: Not an option: whether the subject is a judge's verdicts on the whole pool, of which people
    #: labelled at most a sample, and not the labelled items.
    whole_pool: bool = False
    #: Not an option: whether thresholds will be fitted, so that a judge may give only scores.
    fits_thresholds: bool = False

    @property
    def other_columns(self) -> list[str]:
        """The columns that are known to be neither the item's id nor a rater's labels."""
        design = (self.cluster, self.stratum, self.weight, self.by)
        return [*filter(None, design), *self.score.values(), *self.slots, *self.systems]

    def with_systems(self, columns: str | None) -> "TableOptions":
        """Return the options that read these columns of systems, as ``--system`` lists them."""
        systems = names_in(columns or "")
        if len(systems) > 2 or len(set(systems)) < len(systems):
            raise InputError(
                f"--system cannot be {quote(columns)}",
                "Name the column of systems or, for pairwise votes, the first's and the second's",
            )
        return replace(self, systems=systems)


@dataclass(frozen=True, slots=True)
class Margin:
    """How far one kappa may lie below another: by an amount, or by a share of that other.

    What is tested is that the first, less `retained` times the other, exceeds minus ``amount``
    (Rothmann and others, 2003). That allows for the error in a margin that is itself estimated.
    """

    amount: float = 0.0
    share: float = 0.0

    @staticmethod
    def parse(written: float | str) -> "Margin":
        """Read a margin such as 0.1 or "20%"."""
        if isinstance(written, str) and written.endswith("%"):
            return Margin(share=float(written[:-1]) / 100)
        return Margin(amount=float(written))

    @property
    def percent(self) -> str:
        """The share as it is written, such as "20%". It is empty for an amount."""
        return f"{100 * self.share:g}%" if self.share else ""

    @property
    def retained(self) -> float:
        return 1 - self.share

    def of(self, kappa: float) -> float:
        """Return how far below this kappa the limit lies."""
        return self.amount + self.share * kappa


def _margin_as_written(name: str, value: Any) -> float | str:
    """Return a number as a float, and a percentage as text, so that each is stored as it reads."""
    try:
        margin = Margin.parse(written := value.strip() if isinstance(value, str) else value)
    except (TypeError, ValueError):
        raise InputError(f"{flag_of(name)} cannot be {quote(value)}", _MARGIN_REMEDY) from None
    return (margin.percent or "0%") if str(written).endswith("%") else margin.amount


@dataclass(frozen=True, slots=True, kw_only=True)
class AcceptanceOptions:
    """The margins and floors that a judge must be shown to meet."""

    SECTION: ClassVar = "Deciding"

    margin: Annotated[
        float | str, Syntax("float or str", _margin_as_written, stored_as=float | str)
    ] = option(0.1, "How far below the ceiling a judge's kappa may be: 0.1, or 20% of it.", "X")
    tolerance: float | None = option(
        None, "How far rates may differ. [default: 0.05, less for a rare class]"
    )
    min_kappa: float | None = option(
        None, "A floor on kappa. [default: 0.6 where there is no ceiling]"
    )
    min_precision: float | None = option(None, "A floor on precision.")
    min_recall: float | None = option(None, "A floor on recall.")
    max_failed: float = option(0.05, "The share of judgements that may fail.")
    epsilon: float = option(0.1, "The alt-test's allowance for the judge.")

    def __post_init__(self) -> None:
        if not 0 <= self.kappa_margin.of(1) <= 1:
            shown = self.margin if isinstance(self.margin, str) else f"{self.margin:g}"
            raise InputError(f"--margin cannot be {shown}", _MARGIN_REMEDY)
        for name in (name for name in self.__slots__ if name != "margin"):
            if (value := getattr(self, name)) is not None and not 0 <= value <= 1:
                raise InputError(
                    f"{flag_of(name)} cannot be {value:g}",
                    "Give a fraction from 0 to 1, such as 0.05 for 5%",
                )

    @property
    def kappa_margin(self) -> Margin:
        return Margin.parse(self.margin)


@dataclass(frozen=True, kw_only=True)
class LookOptions:
    """How often a decision is tried on a growing sample. The looks share its chance of error."""

    SECTION: ClassVar = AcceptanceOptions.SECTION

    looks: int = option(1, "Plan K looks at more labels.", "K")
    look: int = option(1, "Which look this is, for a plain file.")

    def __post_init__(self) -> None:
        for name, count in (("looks", self.looks), ("look", self.look)):
            if count not in range(1, MOST_LOOKS + 1):
                raise InputError(
                    f"--{name} cannot be {count}", f"Give a whole number from 1 to {MOST_LOOKS}"
                )


@dataclass(frozen=True, slots=True)
class IntervalOptions:
    """The level of an interval, and the seed and number of the draws behind it."""

    SECTION: ClassVar = "Intervals"

    confidence: float = option(0.95, "The level of the intervals shown.")
    seed: int = option(0, "The seed of all random draws.")
    draws: int = DRAWS

    def __post_init__(self) -> None:
        if not 0.5 <= self.confidence <= HIGHEST_CONFIDENCE:
            raise InputError(
                f"a confidence of {self.confidence:g} is out of range",
                "Give a fraction from 0.5 to just under 1, such as 0.95",
            )
        if self.seed < 0:
            raise InputError("the seed is negative", "Give a whole number, zero or more")

    @property
    def percent(self) -> str:
        """The level as it is written, such as "95%"."""
        return f"{100 * self.confidence:g}%"


def _parameters_in(words: tuple[str, ...]) -> dict[str, Any]:
    """A value is JSON where it can be read as such, and otherwise text."""
    parameters: dict[str, Any] = pairs_in(words)
    for name, value in parameters.items():
        with suppress(ValueError):
            parameters[name] = json.loads(value)
    return parameters


@dataclass(frozen=True, slots=True, kw_only=True)
class JudgeSettings:
    """What the options change in a judge, even in one from a file. These enter its fingerprint."""

    SECTION: ClassVar = "Running a model"

    map: Pairs = option({}, "Fill a slot from a column.", "SLOT=COL")
    base_url: str | None = option(None, "The server, if not the provider's own.", "URL")
    temperature: float | None = option(None, "The sampling temperature. [default: not sent]")
    max_tokens: int | None = option(
        None, "A cap on a reply, reasoning included. [default: not sent]"
    )
    params: Annotated[Mapping[str, Any], Syntax("dict", from_words=_parameters_in)] = option(
        {}, "Any other parameter, such as reasoning_effort=low.", "NAME=VALUE", flags="--param"
    )
    explain: bool = option(False, "Keep a short reason with each verdict.")
    label_only: bool = option(False, "Do without the type and quote that a rubric asks for.")
    repeats: int | None = option(None, "Ask N times, vote, and report self-agreement.")

    @property
    def changes(self) -> dict[str, Any]:
        """The settings that are set, by name."""
        values = {each.name: getattr(self, each.name) for each in fields(self)}
        return {k: v for k, v in values.items() if v is not None and v is not False and v != {}}


#: Stands for every model that has no price of its own.
ANY_MODEL = "*"


def _prices_in(words: tuple[str, ...]) -> dict[str, tuple[float, ...]]:
    parts = [word.rpartition("=") for word in words if word]
    try:
        return {name or ANY_MODEL: tuple(map(float, pair.split(","))) for name, _, pair in parts}
    except ValueError:
        raise ValueError("write it as IN,OUT, such as 0.15,0.60, or as MODEL=IN,OUT") from None


def _prices_by_model(_: str, value: Any) -> dict[str, tuple[float, float]] | None:
    if not value:
        return None
    prices = {}
    for model, pair in (value if isinstance(value, Mapping) else {ANY_MODEL: value}).items():
        numbers = several(pair)
        if len(numbers) != 2 or not all(
            isinstance(n, Real) and 0 <= float(n) < math.inf for n in numbers
        ):
            raise InputError("--price is not two numbers", "Give IN,OUT for a million tokens each")
        prices[model] = float(numbers[0]), float(numbers[1])
    return prices


_COST = "Batches and cost"


@dataclass(frozen=True, slots=True, kw_only=True)
class RunLimits:
    """How a run may spend calls and time. None of these changes a verdict."""

    SECTION: ClassVar = JudgeSettings.SECTION

    concurrency: int = option(8, "Calls at once.")
    rpm: float | None = option(None, "Most requests a minute.")
    tpm: float | None = option(None, "Most tokens a minute.")
    timeout: float = option(300, "Seconds for one call.")
    retries: int = option(5, "Further tries of a failed call.")
    max_calls: int | None = option(None, "Stop after N calls, retries included.")
    offline: bool = option(False, "Replay the cache, and make no calls.")
    batch: bool = option(
        False, "Use OpenAI's or Gemini's Batch API, and wait for it.", section=_COST
    )
    batch_size: int | None = option(None, "Most requests in one batch job.", section=_COST)
    dry_run: bool = option(
        False, "Show one prompt and an estimate, and make no calls.", section=_COST
    )
    price: Annotated[
        Mapping[str, tuple[float, float]] | None,
        Syntax("(float, float), or a dict of them by model", _prices_by_model, _prices_in),
    ] = option(
        None,
        "Your prices for a million tokens in, and out. Repeat it for each model.",
        "[MODEL=]IN,OUT",
        section=_COST,
    )

    def __post_init__(self) -> None:
        for name in self.__slots__:
            if (value := getattr(self, name)) is None or isinstance(value, bool | Mapping):
                continue
            if not 0 <= value < math.inf or (value == 0 and name not in ("retries", "max_calls")):
                raise InputError(f"{flag_of(name)} cannot be {value:g}", "Give a number above 0")

    def cost(self, input_tokens: float, output_tokens: float, model: str) -> float | None:
        """Return what a model's tokens cost, or None if it has no price."""
        prices = self.price or {}
        if not (price := prices.get(model) or prices.get(ANY_MODEL)):
            return None
        return (price[0] * input_tokens + price[1] * output_tokens) / 1e6


@dataclass(frozen=True, slots=True, kw_only=True)
class JudgeChoice:
    """The judges to run: models that answer one rubric, and judge files."""

    rubric: RubricSpec = option(
        None,
        "The question or criteria. May be repeated. [default: a gold set's own]",
        "NAME_OR_FILE",
    )
    models: Annotated[tuple[str, ...], repeatable("str or list")] = option(
        (),
        "openai/NAME, gemini/NAME, dspy/PROVIDER/NAME, local/HUB_NAME_OR_FOLDER, "
        "baseline/overlap, baseline/similarity or baseline/cues. May be repeated.",
        "MODEL",
        flags="--model",
    )
    judges: Judges = option(
        (),
        "A judge: a column or rater, a verdict file, a judge file or FILE.py:FUNCTION. "
        "May be repeated.",
        "NAME_OR_FILE",
        flags="--judge",
    )


def only_word(words: tuple[str, ...]) -> str:
    """For a flag that other commands let be repeated, so that a second one must not be lost."""
    if len(words) > 1:
        raise ValueError("this command takes one judge at a time")
    return words[0]


@dataclass(frozen=True, slots=True, kw_only=True)
class SingleJudgeChoice:
    """The one judge to run: a model that answers a rubric, or a judge file."""

    question: JudgeChoice = group(JudgeChoice, only="rubric")
    model: Annotated[str | None, Syntax("str", from_words=only_word)] = option(
        None, "The judge's model, such as openai/NAME.", "MODEL"
    )
    judge: Annotated[JudgeSpec | None, Syntax("path, Judge or function", from_words=only_word)] = (
        option(
            None, "A judge file or FILE.py:FUNCTION, in place of --rubric and --model.", "FILE.toml"
        )
    )

    @property
    def choice(self) -> JudgeChoice:
        models, judges = several(self.model or None), several(self.judge)
        return JudgeChoice(rubric=self.question.rubric, models=(*models,), judges=(*judges,))


@dataclass(frozen=True, slots=True, kw_only=True)
class DisplayOptions:
    """How the command line shows a result."""

    SECTION: ClassVar = "Showing the result"

    detail: bool = option(False, "Print every figure.")
    as_json: bool = option(False, "Print JSON, and nothing else.", flags="--json")
    html: FilePath = option(None, "Write a report with plots.", "FILE")
    markdown: FilePath = option(None, "Write the report as Markdown.", "FILE")
    svg: FilePath = option(None, "Write each plot as an SVG file in this folder.", "FOLDER")
    show_text: bool = option(False, "Put items' text in JSON, Markdown and the terminal.")
    no_text: bool = option(False, "Keep items' text out of the HTML.")

    def __post_init__(self) -> None:
        if self.show_text and self.no_text:
            raise InputError("--show-text and --no-text contradict each other", "Pass one")
