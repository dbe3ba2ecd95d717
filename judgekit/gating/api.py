"""``gate``: whether a changed judge may replace the one in use."""

from dataclasses import replace
from typing import Any, Literal, overload

from judgekit.data.option_group import several
from judgekit.dataset.files import Data, open_data
from judgekit.dataset.queue import RecordedQueue
from judgekit.errors import InputError, JudgekitError
from judgekit.formats.writing import write_text
from judgekit.gating.answers import keeping_answers
from judgekit.gating.asking import ask_until_decided
from judgekit.gating.comparison import ROLES, Question, compare, resolve_side
from judgekit.gating.criteria import combine, load_questions
from judgekit.gating.options import GateCommandOptions, GateOptions
from judgekit.gating.policy import PolicyRun
from judgekit.gating.policy_start import PolicyStarted, start_policy
from judgekit.gating.probes import RequiredProbes, add_probes
from judgekit.gating.queue import decide, recorded_queue
from judgekit.gating.recheck import recheck
from judgekit.gating.result import Gate, GateResult
from judgekit.judge.sources import by_question
from judgekit.report import junit
from judgekit.report.entry_point import entry_point


@overload
def gate(data: Data, *, init: Literal[True], **keywords: Any) -> PolicyStarted: ...
@overload
def gate(
    data: Data | None = None, *, init: Literal[False] | None = None, **keywords: Any
) -> GateResult: ...
@entry_point(GateCommandOptions)
def gate(data: Data | None = None, **keywords: Any) -> GateResult | PolicyStarted:
    """Decide whether ``candidate`` agrees with the labels as well as ``baseline`` does.

    With several criteria, it passes only if every one does. ``init``, ``record``, ``accept``
    and ``recheck`` look after a policy, whose data and judges must be in files.

    With ``ask``, the data is a pool that needs no labels. See the notes.

    Parameters
    ----------
    data : path, DataFrame, or a list of them, optional
        Tables of labels, or a gold set's folder or name. With none, the ``policy`` decides from
        its recorded verdicts.
    **keywords
        The fields of `GateCommandOptions`. Each is named like its flag, and None leaves it unset.

    Returns
    -------
    GateResult
        Its ``decision`` is "pass", "fail", "inconclusive" or "broken". ``assert_passed()`` raises
        with the reasons if it did not pass. With ``init`` nothing is decided, and the result says
        what was written.

    Raises
    ------
    InputError
        If a file or an option cannot be used as it is.
    JudgeError
        If a judge cannot be run. Whatever was judged by then stays in the cache.

    Notes
    -----
    ``ask`` is called with a batch of item ids, as text, in the order that decides soonest. It
    returns ``{id: answer}``. An answer is a label, a list of labels or a dict of labels by rater.
    With several criteria, it is a dict of such answers by criterion. The result's ``labels`` has
    all the answers.

    - Labels that the data already has are used. If they decide the gate, ``ask`` is never called.
    - If an answer is missing, None or off the scale, its item counts at both its worst and its best
      for the candidate, with a warning. A batch with no usable answer ends the asking.
    - Pass ``levels`` if the judges do not use every level, or are functions with no rubric.
    - If ``ask`` raises or is interrupted, the exception has the answers so far as ``labels``, and
      names a file that holds them. To keep those of the unfinished batch too, have ``ask`` yield
      ``(id, answer)`` pairs.
    - With ``answers``, they are saved to that file after each batch, and the same call resumes.
    - A gate that reaches ``max_labels`` undecided has spent its error rate. To go on with a higher
      limit, pass ``look=2``.

    Examples
    --------
    >>> import pandas as pd
    >>> labels = pd.DataFrame({"ann": list("yn" * 40), "old": list("yn" * 40), "new": "y"})
    >>> gate(labels, baseline="old", candidate="new").decision
    'fail'
    """
    options = GateCommandOptions.parse(keywords)
    if options.asking.ask and (data is None or options.init):
        raise InputError("ask takes no policy", "Give it a pool, a baseline and a candidate")
    if options.init:
        return start_policy(several(data), options)
    try:
        if options.force and not options.accept:
            raise InputError("--force has no use without --accept", "Add that, or leave it out")
        on_policy = options.record or options.accept or options.recheck
        result = _manage_policy(data, options) if on_policy else _gate(data, options)
    except JudgekitError as error:
        if options.junit:  # Or CI would show nothing, or what an earlier run left there.
            failure = junit.Test("decision", "error", str(error))
            write_text(options.junit, junit.render("judgekit gate", [failure]))
        raise
    if options.junit:
        write_text(options.junit, result.to_junit())
    return result


def _manage_policy(data: Data | None, options: GateCommandOptions) -> GateResult:
    if data is not None or options.baseline is not None:
        raise InputError(
            "--record, --accept and --recheck work on a policy, with its own data and baseline",
            "Leave those out; to start a policy, use --init",
        )
    if options.recheck:
        return recheck(options)
    run = PolicyRun(options, recording=True)
    return run.accept(force=options.force) if options.accept else run.gate()


def _gate(data: Data | None, options: GateCommandOptions) -> GateResult:
    baseline, candidate = options.baseline, options.candidate
    if data is None and baseline is None:
        return PolicyRun(options, recording=False).gate()
    if options.policy:
        raise InputError("a policy has its own data and baseline", "Leave those out, or the policy")
    if data is None or baseline is None or candidate is None:
        raise InputError(
            "a gate needs data, a baseline and a candidate",
            "Write it like: judgekit gate labels.csv --baseline old --candidate new",
        )
    questions = _load(data, options)
    if (recorded := recorded_queue(questions)) and (
        any(recorded.rules.values()) or recorded.advisory
    ):
        questions = _load(data, options, recorded)
    required = RequiredProbes.of(questions)

    def with_probes(gates: dict[str, Gate]) -> GateResult:
        return combine(gates | {n: add_probes(gates[n], p.run) for n, p in required.items()})

    if not options.asking.ask:
        return with_probes(decide(compare(questions), several(data)))
    with keeping_answers(options.asking.answers, list(questions)) as answers:
        gates = ask_until_decided(questions, options.asking, answers, several(data))
        return replace(with_probes(gates), labels=answers.given)


def _load(
    data: Data, options: GateOptions, recorded: RecordedQueue | None = None
) -> dict[str, Question]:
    """Load the data and the judges. A queue's own rules take the place of the defaults."""

    def options_for(criterion: str) -> GateOptions:
        return recorded.options(options, criterion) if recorded else options

    files = open_data(data, (shared := options_for("")).table)
    sides = [resolve_side(getattr(shared, role), role, files, shared) for role in ROLES]
    parts = by_question(files, sides)
    advisory = [name for name in parts if recorded and name in recorded.advisory]
    return load_questions(parts, sides[1], {n: options_for(n) for n in parts}, advisory=advisory)
