"""What the name of a column or rater, and the spelling of a label, suggest about it.

These word lists are the only language-specific part of the inference. Names are split into words
before they are matched, so ``labelHuman_2`` and ``label human 2`` suggest the same. Labels must
already be folded (see `judgekit.data.scale.fold`).
"""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from functools import lru_cache

# Names of columns and raters

#: The usual names of the columns of a long table. Each list is in order of preference.
ITEM_COLUMNS = (
    *("item", "item_id", "example_id", "sample_id", "task_id", "instance_id", "id", "uid", "uuid"),
    *("question_id", "unit", "unit_id"),
)
RATER_COLUMNS = (
    *("rater", "annotator", "coder", "worker", "labeler", "labeller", "reviewer", "assessor"),
    *("rater_id", "annotator_id", "coder_id", "worker_id", "rater_name", "annotator_name"),
    *("judge_id", "judge_name", "grader_id", "reviewer_id", "labeler_id", "evaluator_id"),
)
#: These may hold either the names of raters or one rater's labels.
RATER_OR_LABEL_COLUMNS = ("judge", "grader", "evaluator", "source", "who")
LABEL_COLUMNS = (
    *("label", "rating", "verdict", "annotation", "judgement", "judgment", "grade", "relevance"),
    *("choice", "value", "score", "answer"),
)
#: The usual names of a column that says which prompt the systems answered, in order of preference.
PROMPT_COLUMNS = tuple(
    f"{name}{suffix}"
    for name in ("prompt", "question", "query", "instruction", "input", "task")
    for suffix in ("_id", "")
)


def _any_word(alternatives: str) -> re.Pattern[str]:
    """Compile a pattern that matches any of these whole words, singular or plural."""
    return re.compile(rf"\b({alternatives})s?\b")


_MODEL = _any_word(
    r"\w*judge|\w*llm|\w*gpt\w*|claude|sonnet|gemini|gemma|\w*llama|mi[sx]tral|qwen|deepseek|grok"
    "|o [134]|opus|haiku|phi|davinci|kimi|glm|prometheus|grader|geval"
    "|detector|classifier|model|ai|auto|baseline|candidate|pred|predicted|prediction"
)
_PERSON = _any_word(
    "human|rater|annotator|coder|labell?er|reviewer|expert|worker|gold|truth|reference|manual"
)
_LABEL = _any_word("label|rating|verdict|annotation|judge?ment|grade")
_ADJUDICATED = _any_word("adjudicated|adjudication|consensus|majority|resolved|final")
_SETTLED = _any_word("gold|golden|truth|reference|target")
_WHO = _any_word(
    "rater|annotator|coder|labell?er|reviewer|assessor|evaluator|worker|expert"
    "|(labell?ed|annotated|rated|reviewed|coded|graded) by"
)
#: A column with more values than this is not guessed to name criteria.
MAX_INFERRED_CRITERIA = 30
_CRITERION = _any_word("criterion|criteria|dimension|aspect|metric|attribute|rubric|trait")
_ABSTRACT_NOUN = re.compile(r"\w{3}(ness|ity|[ae]nc[ey]|acy|ety)$")
_ABOUT_A_LABEL = _any_word(
    "id|name|comment|note|reason|reasoning|rationale|explanation|confidence|conf|prob|probability"
    "|time|seconds|date|at|status|version|text|fingerprint|token|cost|latency|length|count|format"
)
_COMMENT = _any_word("comment|note|remark|feedback|rationale|explanation|justification|why")
_DERIVED = _any_word(
    "mean|avg|average|median|sd|std|var|sum|total|diff|delta|agree|agreement|disagree|match|matche"
    "|same|certainty"
)
_ABOUT_AN_ITEM = _any_word(
    "person|user|fold|split|weight|stratum|strata|cluster|inclusion|category|group|turn|index|idx"
    "|row|order|position|batch|round|wave|condition|system|prompt|response|is|has|type|topic|age"
    "|year|session|conversation|difficulty|language|lang|domain|unnamed|column|n|num|number|role"
)
_CLUSTERS = (
    _any_word(
        "user|person|participant|subject|patient|speaker|author|customer|client|writer|student"
        "|respondent|account|member|cluster|userid|personid"
    ),
    _any_word("conversation|conv|session|dialog|dialogue|thread|query|qid"),
)


@lru_cache(maxsize=1 << 15)
def suggests_model(name: str) -> bool:
    """Return whether the name is like that of a model or an automatic judge, such as ``gpt4``."""
    if re.fullmatch(r"[A-Z0-9]{8,}|[0-9a-f-]{16,}", name):  # A crowd worker's id spells anything.
        return False
    return bool(_MODEL.search(_split_words(name))) and "human" not in _split_words(name)


def suggests_person(name: str) -> bool:
    """Return whether the name marks a human rater, such as ``annotator_2`` or ``gold``."""
    return bool(_PERSON.search(_split_words(name))) and not suggests_model(name)


@lru_cache(maxsize=1 << 15)
def suggests_rater(name: str) -> bool:
    """Return whether the name marks anyone's labels: a model's, a person's or adjudicated ones."""
    words = _split_words(name)
    return any(pattern.search(words) for pattern in (_MODEL, _PERSON, _LABEL, _ADJUDICATED))


def suggests_adjudicated(name: str) -> bool:
    """Return whether the name marks labels settled among raters, such as ``consensus``."""
    return bool(_ADJUDICATED.search(_split_words(name))) and not suggests_model(name)


def suggests_settled(name: str) -> bool:
    """Return whether the name is usual for an item's one right label, as ``gold_label`` is."""
    words = _split_words(name)
    return bool(_SETTLED.search(words) or _ADJUDICATED.search(words) or _LABEL.fullmatch(words))


def suggests_rater_names(name: str) -> bool:
    """Return whether a column may say who gave each label, as ``annotator_email`` does."""
    noun = re.sub(r"\b(id|name|email|initials|code|username)\b", "", _split_words(name)).strip()
    return bool(_WHO.fullmatch(noun))


def named_like_criteria(names: Collection[str]) -> list[str]:
    """Return the names that have an abstract noun of their own.

    >>> named_like_criteria(["fluency", "human_helpfulness", "ann_quality", "bo_quality"])
    ['fluency', 'human_helpfulness']
    """
    words = {name: _split_words(name).split() for name in names}
    uses = Counter(word for each in words.values() for word in each)
    nouns = {word for word in uses if uses[word] == 1 and _ABSTRACT_NOUN.search(word)}
    return [name for name in names if (nouns - {"reference"}) & set(words[name])]


def criteria_joined_to_raters(names: Collection[str]) -> list[str]:
    """Return the criteria in names that join each to several raters, if it is clear which is which.

    >>> criteria_joined_to_raters(["id", "ann_tone", "gpt_tone", "ann_is_safe", "gpt_is_safe"])
    ['tone', 'is_safe']
    """
    readings = []
    for form in (r"(?P<who>[^_. ]+)[_. ](?P<what>.+)", r"(?P<what>.+)[_. ](?P<who>[^_. ]+)"):
        pairs = [(m["who"], m["what"]) for name in names if (m := re.fullmatch(form, name))]
        raters, questions = (Counter(pair[side] for pair in pairs) for side in (0, 1))
        grid = [(who, what) for who, what in pairs if raters[who] > 1 and questions[what] > 1]
        criteria = list(dict.fromkeys(what for _, what in grid))
        is_marked = any(suggests_rater(who) for who, _ in grid) or named_like_criteria(criteria)
        if len(criteria) > 1 and is_marked and not any(map(suggests_model, criteria)):
            readings.append(criteria)
    return readings[0] if len(readings) == 1 else []


def suggests_criterion(name: str) -> bool:
    """Return whether a column may say which criterion each row is about, as ``aspect`` does."""
    return bool(_CRITERION.fullmatch(re.sub(r"\b(id|name)\b", "", _split_words(name)).strip()))


def suggests_comment(name: str) -> bool:
    """Return whether the name ends in a word for free text, as ``reviewer_notes`` does."""
    return bool(_COMMENT.fullmatch(_split_words(name).rpartition(" ")[2]))


def suggests_metadata(name: str) -> bool:
    """Return whether the column seems to describe labels or items, or to be derived from labels."""
    words = _split_words(name)
    if _ABOUT_A_LABEL.search(words) or _DERIVED.search(words):
        return True
    return bool(_ABOUT_AN_ITEM.search(words)) and not suggests_rater(name)


def cluster_rank(name: str) -> int | None:
    """Return 0 if the name suggests a person's id, 1 a conversation's or query's, else None."""
    noun = re.sub(r"\b(id|idx|uuid|name|no|number|key|code|hash)\b", "", _split_words(name)).strip()
    return next((rank for rank, pattern in enumerate(_CLUSTERS) if pattern.fullmatch(noun)), None)


def run_stem(name: str) -> str:
    """Return the name without the number of a repeated run.

    >>> run_stem("verdict_2"), run_stem("Verdict run 3")
    ('verdict', 'verdict')
    """
    return re.sub(r"[\W_]*((run|rep|repeat|trial|seed)[\W_]*)?\d{1,2}$", "", name.casefold())


def series_stem(name: str) -> str | None:
    """Return the name without its serial number or letter, or None if it has neither.

    >>> series_stem("Rater 2"), series_stem("coder_b"), series_stem("C"), series_stem("ann")
    ('rater', 'coder', '', None)
    """
    words = _split_words(name).split()
    rest = [word for word in words if not word.isdigit()]
    if rest == words and words and len(words[-1]) == 1 and words[-1].isascii():
        rest.pop()
    return " ".join(rest) if rest != words else None


def _split_words(name: str) -> str:
    """Turn ``labelHuman_2`` into ``label human 2``."""
    name = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", name)
    return " ".join(re.findall(r"[^\W\d_]+|\d+", name)).casefold()


# Spellings of labels

#: These stand for no label, unless they are declared a level.
MISSING_MARKERS = frozenset(
    ["-", "--", "\N{EN DASH}", "\N{EM DASH}", "?", ".", "na", "n/a", "#n/a", "<na>", "nan", "null"]
)
#: No label among numbers or yes/no labels, but a plausible level among other words.
MAYBE_MISSING = "none"
#: The markers and the empty cell; and those with "none", for where no level can be called that.
BLANKS = MISSING_MARKERS | {""}
BLANKS_OR_NONE = BLANKS | {MAYBE_MISSING}
#: A cell with more characters than this is text, and not a label or a name.
LONGEST_LABEL = 60

#: Statuses that other tools write beside a label.
SUCCESS_STATUSES = (
    *("success", "succeeded", "done", "complete", "completed", "submitted", "finished"),
)
FAILURE_STATUSES = (
    *("failed", "failure", "timeout", "timedout", "skipped", "cancelled", "parseerror"),
)

#: The spellings of the negative and the positive level of each known binary scale, the usual
#: spelling first. Those of the first scale may be mixed with those of any other.
_BINARY_SCALES = (
    ("no n false f 0 off", "yes y true t 1 on"),
    ("fail failed f", "pass passed p"),
    ("incorrect wrong not_correct i", "correct right c"),
    ("irrelevant not_relevant non-relevant", "relevant"),
    ("negative neg", "positive pos"),
    ("reject rejected", "accept accepted"),
    ("bad", "good"),
    ("invalid", "valid"),
    ("unsupported not_supported", "supported"),
    ("absent", "present"),
)
_POLARITIES = [
    {
        spelling: side
        for side, words in enumerate(scale)
        for word in words.split()
        for spelling in (word, word.replace("_", " "))
    }
    for scale in _BINARY_SCALES
]
_SHORT_PAIRS = "no/yes n/y false/true f/t 0/1 off/on f/p i/c failed/passed neg/pos"
_OPPOSITE = {
    word: other
    for pair in _SHORT_PAIRS.split()
    for word, other in (pair.split("/"), pair.split("/")[::-1])
}


_WITH_YES_AND_NO = [_POLARITIES[0] | specific for specific in _POLARITIES]
_CANDIDATE = r"(?:(?:model|system|response|output|answer)[ _]?)?"
#: The spellings of a vote for the first system, of one for the second, and of a tie.
_VOTES = {
    1.0: re.compile(rf"{_CANDIDATE}[1a]|first|left"),
    0.0: re.compile(rf"{_CANDIDATE}[2b]|second|right"),
    0.5: re.compile(r"tie\b.*|draw|equal|same|neither|both(?:[ _]?(?:bad|good))?"),
}


def polarity(labels: Collection[str]) -> dict[str, int] | None:
    """Find a known binary scale that has all of these labels.

    Return a map from each of its spellings to 0 (negative) or 1 (positive), or None if there is
    no such scale.

    >>> polarity(["pass", "false"])["failed"], polarity(["pass", "wrong"])
    (0, None)
    """
    for sides in _WITH_YES_AND_NO:
        if labels and all(label in sides for label in labels):
            return sides
    return None


def vote_outcomes(labels: Collection[str], systems: Sequence[str]) -> dict[str, float]:
    """Return what each label that is a known vote gives the first of two columns of systems.

    A vote goes to the column that is named like it, in whichever order the columns are given.

    >>> vote_outcomes(["model_b", "tie (bothbad)", "old", "garbage"], ["old", "new"])
    {'model_b': 0.0, 'tie (bothbad)': 0.5, 'old': 1.0}
    >>> vote_outcomes(["model_a", "2"], ["model_b", "model_a"])
    {'model_a': 0.0, '2': 1.0}
    """

    def outcome(label: str) -> float | None:
        return next((won for won, pattern in _VOTES.items() if pattern.fullmatch(label)), None)

    columns = {name.casefold(): won for name, won in zip(systems, (1.0, 0.0), strict=True)}
    is_swapped = [outcome(_split_words(name).rpartition(" ")[2]) for name in systems] == [0, 1]
    known = {label: won for label in labels if (won := outcome(label)) is not None}
    known = {label: 1 - won if is_swapped else won for label, won in known.items()} | columns
    return {label: known[label] for label in labels if label in known}


def opposite(label: str) -> str:
    """Return the other level of the known binary scale that has this label."""
    if label in _OPPOSITE:
        return _OPPOSITE[label]
    scales = zip(_POLARITIES, _BINARY_SCALES, strict=True)
    return next(scale[1 - sides[label]].split()[0] for sides, scale in scales if label in sides)
