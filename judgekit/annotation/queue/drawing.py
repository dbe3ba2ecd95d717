"""Drawing a round ``--until-decided``: one queue, for a gate or for a calibration."""

import os
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import tomli_w

from judgekit.agreement.allocation import draw_chances
from judgekit.agreement.pooled import PairedVerdicts
from judgekit.annotation.gold.gold_set import GoldSet
from judgekit.annotation.gold.importing import import_table
from judgekit.annotation.options import ImportOptions, NewRoundOptions
from judgekit.annotation.pool import Eligibility, Pool
from judgekit.annotation.rounds import questions_of
from judgekit.annotation.sampling import Sample
from judgekit.annotation.verdicts import PoolJudge, PoolVerdicts, find_verdicts
from judgekit.calibration.options import AgreeOptions
from judgekit.data.arrays import Floats, Ints, Mask, Texts
from judgekit.data.option_group import as_names, names_in, options_of
from judgekit.data.options import MOST_LABELS, TableOptions
from judgekit.data.ratings import failure_code
from judgekit.data.rubric import Rubric
from judgekit.data.scale import Scale, fold
from judgekit.dataset.dataset import Dataset
from judgekit.dataset.files import DataFiles, open_data
from judgekit.dataset.join import JoinedTables
from judgekit.dataset.queue import RULES, Queue, chances_in
from judgekit.dataset.systems import frame_columns
from judgekit.errors import InputError, choose_from, listing, plural, quote
from judgekit.formats.folder import is_vacant
from judgekit.formats.gold_set import QueueRecord
from judgekit.formats.paths import file_stem, unused_name
from judgekit.formats.pool import distinct_draws
from judgekit.formats.writing import write_text
from judgekit.gating.comparison import ACCEPTED, ROLES
from judgekit.gating.history import PolicyFolder
from judgekit.gating.options import DEFAULT_POLICY, GateOptions
from judgekit.gating.pair import INAPPLICABLE, NO_VERDICT
from judgekit.gating.policy_file import PolicyFile, read_policy
from judgekit.gating.queue import verdict_column
from judgekit.judge.holdout import unseen_in_pool
from judgekit.judge.sources import (
    JudgeSource,
    by_criterion,
    by_question,
    from_models,
    load_with_judges,
    locate_sources,
    resolve_judge,
    runnable,
)
from judgekit.report.numbers import percent

#: The options that say how a table of labels is read.
_READING = options_of(TableOptions).keys() & options_of(NewRoundOptions).keys()
_REMARK = re.compile("reason|rationale|explan|justif|critique|verdict|judg|comment|note", re.I)
_ANY_QUESTION = "Which label fits this item?"


@contextmanager
def prepared(
    folder: Path, items: Sequence[str], options: NewRoundOptions
) -> Iterator[tuple[NewRoundOptions, list[str]]]:
    """Give a queue's options all that a round needs: its judges, a rubric and a gold set.

    Yields them with notes on what was made, which is removed again if the block fails.
    """
    options, notes, made = _with_policy(options), list[str](), list[Path]()
    _check_aim(options)
    if options.sample.compared:  # More items tell two judges apart better than more labels of each.
        options = _with(options, overlap=options.team.overlap or 1)
    elif (options.team.overlap or len(options.team.annotators)) < 2:
        notes.append("With one label an item there is no ceiling, so κ is held to a floor.")
    labels = options.queue.labels or (tuple(items) if options.table.raters else ())
    card = GoldSet(options.gold).card if options.gold else None
    if card and options.queue.labels:
        raise InputError(
            "--labels starts a gold set, and this one exists",
            "Leave that out, or name a new one with --gold",
            where=options.gold,
        )
    try:
        if card and card.rubric and not options.choice.rubric:
            options = _with(options, rubric=card.rubric)
        if not options.choice.rubric:
            data = [str(options.gold), *items] if card else labels or items
            options = _with_rubric(folder, data, options, made, notes)
        if labels and not card:
            gold = options.gold or Path(unused_name(str(folder.parent / "gold")))
            is_new = not gold.exists()
            notes += _import_labels(labels, gold, options)
            made += [gold] if is_new else []
            options = _with(options, gold=gold, raters=None, stratum=None)
        if options.sample.stratum:
            raise InputError("a queue has no strata", "Leave out --stratum, or give it --labels")
        yield options, notes
    except BaseException:
        for path in made:
            shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
        raise


def _with(options: NewRoundOptions, **keywords: Any) -> NewRoundOptions:
    return options.parse({**options.given, **keywords})


def _with_policy(options: NewRoundOptions) -> NewRoundOptions:
    """Take the judges, the labels and how they are read from a policy, unless they are given."""
    names_judges = options.sample.compared or options.choice.judges or options.queue.run.models
    path = options.queue.policy or (None if names_judges else DEFAULT_POLICY)
    if not path or not (options.queue.policy or path.is_file()):
        return options
    policy = read_policy(path)
    keywords = {name: policy.keywords[name] for name in policy.keywords.keys() & _READING}
    keywords |= {"policy": path, "baseline": _accepted(path)[0], "candidate": policy.candidate}
    if os.path.isdir(policy.data[0]):
        keywords |= {"gold": policy.data[0], "raters": None}
    elif not options.gold or is_vacant(options.gold):
        keywords["labels"] = policy.data
    return options.parse({**keywords, **options.given})


def _accepted(policy: Path) -> tuple[str, str]:
    """Return where a policy's baseline is to be found, and its name in a gold set."""
    kept = PolicyFolder.beside(policy)
    entry = kept.read_history().accepted[-1]
    if entry.is_column and entry.name != read_policy(policy).candidate:
        return entry.name, entry.name
    return str(kept.judge_path(entry) or kept.verdicts_path(entry)), ACCEPTED + entry.name


def _check_aim(options: NewRoundOptions) -> None:
    """Refuse options that do not add up to one decision."""
    judges = len(options.choice.judges) + len(options.queue.run.models)
    if judges != (0 if options.sample.compared else 1):
        raise InputError(
            "a queue is drawn for one decision",
            "Give --baseline and --candidate for a gate, or one --judge for a calibration",
        )
    decided_by = options_of(GateOptions if options.sample.compared else AgreeOptions)
    if foreign := sorted((options.given.keys() & RULES) - decided_by.keys()):
        flag = options_of(NewRoundOptions)[foreign[0]].flag
        raise InputError(f"{flag} is for a gate, and this is a calibration", "Leave it out")


def _open_labels(
    data: Sequence[str], options: NewRoundOptions
) -> tuple[DataFiles, list[JudgeSource]]:
    """Open tables as the gate or the calibration does, and find the queue's judges."""
    keywords = {name: options.given[name] for name in options.given.keys() & _READING}
    files = open_data(list(data), AgreeOptions.parse(keywords).table)
    specs = [*options.sample.compared, *options.choice.judges]
    if models := options.queue.run.models:
        specs += from_models(replace(options.choice, models=models), None)
    settings = replace(options.queue.settings, map=options.settings.map)
    return files, [resolve_judge(spec, files, settings) for spec in specs]


def _datasets(files: DataFiles, sources: Sequence[JudgeSource]) -> dict[str, Dataset]:
    parts = by_question(files, sources)
    return {name: load_with_judges(*part, needs_labels=False) for name, part in parts.items()}


def _with_rubric(
    folder: Path, data: Sequence[str], options: NewRoundOptions, made: list[Path], notes: list[str]
) -> NewRoundOptions:
    """Take a judge's own rubric, or else write one that has only the levels and the items' text."""
    files, sources = _open_labels(data, options)
    for judge in (source.judge for source in reversed(sources) if source.judge):
        if judge.asked.source:
            return _with(options, rubric=judge.asked.source, map={**judge.mapping} or None)
    datasets = _datasets(files, sources)
    scales = {name: dataset.ratings.scale for name, dataset in datasets.items()}
    if not all(scale.levels for scale in scales.values()):
        raise InputError("annotators need levels to choose from", "Pass --rubric, or --levels")
    first = next(iter(datasets.values()))
    read = [column for s in sources if s.judge for column in s.judge.columns.values()]
    if not (shown := [*dict.fromkeys([*_item_text(first), *read])] or first.joined.layouts[0].key):
        raise InputError("the items have no text or id to show", "Pass --rubric, and --map")
    questions = [
        {"name": name, "question": _ANY_QUESTION, "scale": scale.kind, "levels": scale.levels}
        for name, scale in scales.items()
    ]
    slots = {f"text_{at}": column for at, column in enumerate(shown, start=1)}
    content = {**questions[0], "name": "labels"} if "" in scales else {"criteria": questions}
    made.append(path := Path(unused_name(f"{folder}-rubric", ".toml")))
    write_text(path, tomli_w.dumps({**content, "slots": slots}))
    notes.append(
        f"There was no rubric, so {path} was written: annotators see {listing(shown)} and the "
        "levels, but no question. Tell them what to judge, or draw again with --rubric."
    )
    return _with(options, rubric=str(path), map=slots)


def _item_text(dataset: Dataset) -> list[str]:
    """Return the columns of text, less those that may give away a verdict or an earlier label."""
    raters = [name.casefold() for name in dataset.ratings.raters]
    return [
        name
        for name in dataset.text
        if not (_REMARK.search(name) or {*raters} & {*re.split(r"[\W_]+", name.casefold())})
    ]


def _import_labels(labels: Sequence[str], gold: Path, options: NewRoundOptions) -> list[str]:
    """Start the gold set with the labels that there are, and the verdicts that are beside them."""
    _, sources = _open_labels(labels, options)
    kept = [each for each in sources if not (each.judge or (each.table and options.queue.policy))]
    names = options.given.keys() & options_of(ImportOptions).keys() - {"positive"}
    keywords = {name: options.given[name] for name in names}
    keywords |= {"output": gold, "judges": [source.spec for source in kept]}
    if any(source.judge and source.judge.rubric.scale.kind == "binary" for source in sources):
        keywords["positive"] = options.given.get("positive")
    notes, warnings = import_table(list(labels), ImportOptions.parse(keywords))
    return [f"Started {gold} with the labels in {listing(labels)}.", *warnings, *notes]


def draw_until_decided(
    pool: Pool,
    rubric: Rubric,
    gold: GoldSet,
    eligible: Eligibility,
    items: Sequence[str],
    options: NewRoundOptions,
) -> tuple[Sample, list[PoolJudge], QueueRecord]:
    """Put the pool in order: by Neyman allocation for a gate, and at random for a calibration.

    Returns the queue as a sample, the judges' verdicts, and what is fixed about the decision. A
    calibration's judge is run only on the items of the queue and those that are labelled.
    """
    retired = pd.Index([*gold.design.keys() - gold.live_design.keys()], dtype=object)
    tables, sources = _open_labels(items, options)
    unseen, left_out = unseen_in_pool(pool.joined, pool.people, runnable(sources))
    in_frame = eligible.in_frame & unseen & (retired.get_indexer(pd.Index(pool.joined.items)) < 0)
    if not (in_frame & eligible.available).any():
        raise InputError(
            "every item that is left is a judge's example, or from someone on whom it was fitted",
            "Give items of other people",
        )
    compared = options.sample.compared
    ids, labelled = pool.joined.items[in_frame], ~eligible.available[in_frame]
    policy = read_policy(options.queue.policy) if options.queue.policy else None
    rules = {name: _rules(options, policy, name) for name in ("", *questions_of(rubric))}
    frame, chances = pool.frame(in_frame).assign(stratum="all"), np.full(len(ids), 1 / len(ids))

    def judged(among: Mask) -> list[PoolJudge]:
        return _verdicts(sources, tables, pool.joined.take(among), rubric)

    if compared:
        verdicts = judged(in_frame)
        if options.queue.policy and (accepted := _accepted(options.queue.policy))[0] == compared[0]:
            parts = verdicts[0].questions.items()
            verdicts[0] = PoolJudge({n: replace(v, name=file_stem(accepted[1])) for n, v in parts})
        codes, chances = _neyman(verdicts, ids, rubric, rules)
        frame = frame.assign(**codes)
    if system := rules[""].get("system"):
        frame = frame.assign(**frame_columns(pool.joined, names_in(system), in_frame))
    known_as = [{source.fingerprint or file_stem(source.name)} for source in sources]
    look = max(gold.card.look_at(known_as) if gold.card else 1, options.queue.rules.look)
    draws = distinct_draws([each for each in gold.rounds if each.retired is None])
    queue = Queue.draw(
        ids,
        chances,
        labelled=labelled,
        earlier=chances_in((gold.frames[each.id] for each in draws), ids),
        most=options.queue.max_labels or options.sample.size or MOST_LABELS,
        look=look + bool(gold.live_design),
        looks=rules[""].get("looks", 1),
        seed=options.sample.seed,
    )
    drawn = np.zeros_like(in_frame)
    drawn[in_frame] = queue.frame["place"] > 0
    if not compared:
        verdicts = judged(drawn | (in_frame & ~eligible.available))
    names = [judge.name for judge in verdicts]
    aim = f"{names[1]} may replace {names[0]}" if compared else f"{names[0]} passes calibration"
    sample = Sample(
        frame=frame.assign(chance=queue.chance_of_start(queue.sizes[-1])).join(queue.frame),
        drawn=drawn,
        strata=queue.frame["place"].to_numpy()[drawn[in_frame]],
        description=f"a queue of up to {plural(queue.sizes[-1], 'item')} of {len(ids):,}, "
        f"until it is decided whether {aim} (seed {options.sample.seed})",
        warnings=[] if unseen.all() else left_out,
    )
    record = QueueRecord(
        judges=tuple((judge.name, *judge.identities) for judge in verdicts),
        sizes=queue.sizes,
        confidence=queue.confidence,
        rules=rules[""],
        criteria={name: own for name, own in rules.items() if own != rules[""]},
        advisory=tuple(name for name in rules if policy and policy.is_advisory(name)),
    )
    return sample, verdicts, record


def _rules(options: NewRoundOptions, policy: PolicyFile | None, criterion: str) -> dict[str, Any]:
    """Return the keywords that a criterion is decided by: those given, and else the policy's."""
    keywords = {**(policy.keywords_for(criterion) if policy else {}), **options.given}
    rules = {name: keywords[name] for name in RULES if name in keywords}
    return {name: as_names(v) if isinstance(v, tuple) else v for name, v in rules.items()}


def _verdicts(
    sources: Sequence[JudgeSource], files: DataFiles, joined: JoinedTables, rubric: Rubric
) -> list[PoolJudge]:
    """Get each judge's verdicts. One may be a rater of a long table, or a column a criterion."""
    named = [source for source in sources if not (source.judge or source.table)]
    if not named or (not rubric.criteria and all(joined.has(each.name) for each in named)):
        return [find_verdicts(source, files, joined, rubric) for source in sources]
    if rubric.criteria:
        files = files.with_options(criteria=tuple(questions_of(rubric)))
    parts = [part for part, _ in by_criterion(files, named).values()] or [files]
    own: dict[JudgeSource, dict[str, PoolVerdicts]] = {source: {} for source in named}
    for (name, question), part in zip(questions_of(rubric).items(), parts, strict=True):
        scale = question.scale
        dataset = load_with_judges(part.with_options(scale=scale.kind, levels=scale.levels), named)
        if (located := locate_sources(dataset, named)) is None:
            raise InputError("the judges cannot be told apart", "Give each a file of verdicts")
        for source, side in zip(named, located, strict=True):
            own[source][name] = PoolVerdicts.of(dataset.ratings, side.rater, (), name)
    return [
        PoolJudge(own[source]) if source in own else find_verdicts(source, files, joined, rubric)
        for source in sources
    ]


def _neyman(
    sides: Sequence[PoolJudge], items: Texts, rubric: Rubric, rules: Mapping[str, Mapping[str, Any]]
) -> tuple[dict[str, Ints], Floats]:
    """Return both judges' codes for the pool, as columns of a frame, and each item's chance."""
    columns, criteria = {}, []
    for name, question in questions_of(rubric).items():
        options, scale = GateOptions.parse(rules[name]), question.scale
        pair = [_codes(side.questions[name], items, scale) for side in sides]
        for role, side, codes in zip(ROLES, sides, pair, strict=True):
            columns[verdict_column(role, name)] = codes
            share = float(np.mean((codes < 0) & (codes != INAPPLICABLE)))
            if share > options.acceptance.max_failed:
                raise InputError(
                    f"{side.name} has no label{name and f' on {name}'} for {percent(share)} of the "
                    "pool, so the gate would be broken whatever people said",
                    "Get those verdicts first, or raise --max-failed",
                )
        values, is_graded = np.array(scale.values), scale.graded
        if positive := options.table.positive:
            is_positive = _is_positive(scale, positive)
            pair = [np.where(c < 0, c, is_positive[np.maximum(c, 0)]) for c in pair]
            values, is_graded = np.arange(2.0), False
        criteria.append(PairedVerdicts(pair[0], pair[1], values, is_graded))
    return columns, draw_chances(criteria)


def _codes(judge: PoolVerdicts, items: Texts, scale: Scale) -> Ints:
    codes = {
        item: failure_code(v.status) if v.label is None else scale.levels.index(v.label)
        for item, v in judge.by_item.items()
    }
    return np.array([codes.get(item, NO_VERDICT) for item in items])


def _is_positive(scale: Scale, positive: Sequence[str]) -> Mask:
    levels = [*map(fold, scale.levels)]
    if unknown := [level for level in positive if fold(level) not in levels]:
        raise InputError(
            f"--positive names {quote(unknown[0])}, which is not a level",
            choose_from(unknown[0], scale.levels),
        )
    return np.isin(levels, [*map(fold, positive)])
