"""Where a judge's verdicts come from. Every command finds its judges through `resolve_judge`."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from judgekit.data.code import split_address, with_path
from judgekit.data.judge import Judge
from judgekit.data.option_group import as_flag
from judgekit.data.options import JudgeChoice, JudgeSettings, JudgeSpec, RubricSpec, TableOptions
from judgekit.data.ratings import USAGE, Verdict
from judgekit.data.rubric import Rubric
from judgekit.data.scale import Scale, fold
from judgekit.dataset.criteria import criteria_in, divide, recorded_tables
from judgekit.dataset.dataset import Dataset
from judgekit.dataset.files import DataFiles
from judgekit.dataset.load import has_labels, load_dataset, load_unlabelled
from judgekit.errors import InputError, choose_from, listing, quote
from judgekit.formats import opening
from judgekit.formats.paths import bundled_rubrics, relative_path
from judgekit.formats.python_code import describe_function, function_at, is_module
from judgekit.formats.read import read
from judgekit.formats.table import Table, normalise_name
from judgekit.formats.verdicts import holds_verdicts
from judgekit.judge.backends import registry

_GIVE_LEVELS = "Pass --rubric, or name it in a judge file that has levels"


@dataclass(frozen=True, eq=False, kw_only=True)
class JudgeSource:
    """A judge to run, a table of verdicts or, with neither, a column or rater of the data."""

    name: str
    #: What names it on a command line. An object that was passed from Python has nothing.
    spec: str | None = None
    judge: Judge | None = None
    table: Table | None = None
    #: The rest is known once `locate_sources` has found it in a dataset. Its name among the raters
    #: there may differ from ``name``.
    rater: str = ""
    fingerprints: tuple[str, ...] = ()
    models: tuple[str, ...] = ()
    versions: tuple[str, ...] = ()
    #: What it gave when it was run, by the position of the item.
    verdicts: Mapping[int, Verdict] | None = None

    @staticmethod
    def of(judge: Judge, name: str = "", spec: str | None = None) -> "JudgeSource":
        """The source of a judge that is to be run. By default it is named after its model."""
        return JudgeSource(
            name=name or judge.model,
            spec=spec,
            judge=judge,
            fingerprints=(judge.fingerprint,),
            models=(judge.model,),
        )

    @property
    def fingerprint(self) -> str | None:
        """None for verdicts that carry no fingerprint, or several."""
        return self.fingerprints[0] if len(self.fingerprints) == 1 else None

    def with_judge(self, judge: Judge) -> "JudgeSource":
        """The same source, with a changed set-up."""
        return replace(self, judge=judge, fingerprints=(judge.fingerprint,), models=(judge.model,))

    def with_verdicts(self, verdicts: Mapping[int, Verdict]) -> "JudgeSource":
        """The same source, once it has been run."""
        versions = dict.fromkeys(filter(None, (v.model_version for v in verdicts.values())))
        return replace(self, verdicts=verdicts, versions=tuple(versions))


def resolve_judge(
    spec: JudgeSpec,
    files: DataFiles | None = None,
    settings: JudgeSettings | None = None,
    rubric: RubricSpec = None,
) -> JudgeSource:
    """Find out what the user named as a judge.

    A name is a column of ``files`` if there is one; else a function, a gold set's recorded judge, a
    judge file (.toml) or a file of verdicts; and else it is left for loading to find among the
    raters. With no ``files``, it can only be a function or a judge file. A judge to run gets the
    command's ``settings``, and a function its ``rubric``.
    """
    if isinstance(spec, Judge):
        name = spec.code.name if spec.code and spec.is_function else ""
        return _configured(JudgeSource.of(registry.with_code(spec), name), files, settings)
    if _is_function(spec, files):
        return _configured(_function_source(spec, rubric), files, settings)
    if isinstance(spec, pd.DataFrame) and files:
        return JudgeSource(name="DataFrame", table=read(spec))
    typed = os.fspath(spec) if isinstance(spec, os.PathLike) else str(spec)
    path = files.nameable.get(typed, Path(typed)) if files else Path(typed)
    if files:
        is_column = not isinstance(spec, os.PathLike) and any(
            typed in t.columns for t in files.tables
        )
        if is_column or not (opening.exists(path) or path.suffix == ".toml"):
            return JudgeSource(name=typed, spec=typed)
        if path.suffix.lower() != ".toml":
            table = files.read(path)
            models = table.columns.get("model", ()) if holds_verdicts(table) else ()
            named = tuple(filter(None, dict.fromkeys(models)))
            return JudgeSource(name=path.stem, spec=typed, table=table, models=named)
    from judgekit.formats.judge_file import read_judge  # `agree` can do without pydantic.

    judge = read_judge(path)
    if not judge.is_function:  # Reading a function's file has loaded its code already.
        judge = registry.with_code(judge)
    return _configured(JudgeSource.of(judge, path.stem, typed), files, settings)


def _is_function(spec: JudgeSpec, files: DataFiles | None) -> bool:
    """Return whether it names a function, and not a column or rater such as llama3:latest."""
    if not isinstance(spec, str | os.PathLike):
        return callable(spec)
    typed = os.fspath(spec)
    if typed.endswith(".py") and opening.exists(typed):
        raise InputError("no function is named", f"Write it like {typed}:grade", where=typed)
    if not (parts := split_address(typed)) or opening.exists(typed):
        return False
    if files is None or parts[0].endswith(".py"):
        return not (files and files.has_column(typed))
    is_rater = any(typed in cells for table in files.tables for cells in table.columns.values())
    return is_module(parts[0]) and not (files.has_column(typed) or is_rater)


def _function_source(spec: JudgeSpec, rubric: RubricSpec) -> JudgeSource:
    code = describe_function(spec) if callable(spec) else function_at(str(spec))
    address = code.address and with_path(code.address, relative_path)
    judge = Judge.of_function(code, _read_rubric(rubric) if rubric else None)
    return JudgeSource.of(judge, code.name, address)


def _read_rubric(spec: RubricSpec) -> Rubric:
    from judgekit.formats.rubric_file import resolve_rubric  # `agree` can do without pydantic.

    assert spec is not None
    return resolve_rubric(spec)


def _named_apart(sources: list[JudgeSource]) -> list[JudgeSource]:
    """Name different functions of one name, such as old.py:grade and new.py:grade, in full."""
    return [
        replace(one, name=one.spec)
        if one.spec
        and split_address(one.spec)
        and one.judge
        and any(other.name == one.name and other.spec != one.spec for other in sources)
        else one
        for one in sources
    ]


def resolve_judges(
    choice: JudgeChoice, files: DataFiles, settings: JudgeSettings | None = None
) -> list[JudgeSource]:
    """The judges that were named and then the models, for a command that has labelled data."""
    specs = [*choice.judges, *from_models(choice, files.rubric)]
    sources = _named_apart([resolve_judge(s, files, settings, choice.rubric) for s in specs])
    to_run = runnable(sources)
    if clash := next((s for s in sources if s.judge and s.judge != to_run[s.name]), None):
        raise InputError(
            f"two different judges are named {clash.name}", "Rename a judge file or function"
        )
    return sources


def by_criterion(
    files: DataFiles, sources: Sequence[JudgeSource]
) -> dict[str, tuple[DataFiles, list[JudgeSource]]]:
    """Return the files and the judges for each criterion. With one question, there are none."""
    to_run = runnable(sources).values()
    parts = divide(
        files,
        [source.table for source in sources if source.table],
        judges=[source.name for source in sources if not (source.judge or source.table)],
        asked=[name for judge in to_run for name in judge.criteria],
        slots=[column for judge in to_run for column in judge.columns.values()],
    )
    if parts:
        sources = [s.with_judge(s.judge.with_criteria(parts)) if s.judge else s for s in sources]
    return {
        name: (part, [_for_criterion(s, tables, name, alone=len(parts) == 1) for s in sources])
        for name, (part, tables) in parts.items()
    }


def by_question(
    files: DataFiles, sources: Sequence[JudgeSource]
) -> dict[str, tuple[DataFiles, list[JudgeSource]]]:
    """Do what `by_criterion` does, except that the only question is a part too, named ""."""
    return by_criterion(files, sources) or {"": (files, list(sources))}


def one_criterion(
    files: DataFiles, source: JudgeSource, command: str
) -> tuple[DataFiles, JudgeSource]:
    """Return the files and the judge for the one criterion that a command takes, if it has any."""
    asked = source.judge.criteria if source.judge else ()
    if not (names := [*(files.options.criteria or asked or criteria_in(files))]):
        return files, source
    if len(names) > 1:
        raise InputError(
            f"{command} takes one criterion at a time, and here are {listing(names)}",
            f"Choose one, as with {as_flag('--criteria', names[:1])}",
        )
    ((part, (own,)),) = by_criterion(files.with_options(criteria=(*names,)), [source]).values()
    return part, own


def _for_criterion(
    source: JudgeSource, tables: Mapping[Table, Table], name: str, *, alone: bool
) -> JudgeSource:
    """Return a source's part for one criterion.

    A judge of one question serves the criterion of its own name, or any that is taken ``alone``.
    """
    if source.table:
        return replace(source, table=tables[source.table])
    if not source.judge or (alone and not source.judge.criteria):
        return source
    judges = source.judge.criteria or {source.judge.rubric.name: source.judge}
    for criterion, judge in judges.items():
        if normalise_name(criterion) == normalise_name(name):
            return source.with_judge(judge)
    raise InputError(
        f"{source.name} is not asked the criterion {quote(name)}",
        f"Add it to the rubric, which has {listing(judges)}; or choose some with --criteria",
    )


def judges_to_run(
    choice: JudgeChoice, settings: JudgeSettings, default_rubric: str | None = None
) -> dict[str, Judge]:
    """The models and then the judge files of a command that reads no verdicts, by name."""
    specs = [*from_models(choice, default_rubric), *choice.judges]
    judges = runnable(
        _named_apart([resolve_judge(s, None, settings, choice.rubric) for s in specs])
    )
    if not judges:
        raise InputError(
            "there is no judge to run", "Pass --rubric and --model, or --judge FILE.toml"
        )
    if len(judges) < len(specs):
        raise InputError(
            "two judges have one name", "Rename one; to ask a model twice, use --repeats"
        )
    for name, judge in judges.items():
        if judge.rubric.is_open and (len(judges) > 1 or judge.repeats > 1):
            raise InputError(f"a vote needs levels, and {name} has none", _GIVE_LEVELS)
    if len({judge.rubric.scale for judge in judges.values()}) > 1:
        raise InputError("the judges of a panel have different scales", "Give them the same levels")
    if len({frozenset((c.name, c.scale) for c in j.rubric.criteria) for j in judges.values()}) > 1:
        raise InputError("the judges of a panel have different criteria", "Give them one rubric")
    return judges


def function_on_items(judge: Judge, files: DataFiles) -> Judge:
    """Return a function ready to be run on items that need not have labels.

    If it has no rubric, it takes a gold set's own, or else the scale of any labels.
    """
    if judge.rubric.is_open and files.rubric and not judge.part_of:
        judge = replace(judge, rubric=_read_rubric(files.rubric))
    judge = judge.with_columns(files.has_column)
    if judge.criteria or not judge.rubric.is_open:
        return judge
    _check_slots(files, judge)
    try:
        return judge.on_scale(load_with_judges(files, [JudgeSource.of(judge)]).ratings.scale)
    except InputError as error:
        raise InputError(
            f"{judge.rubric.name} has no levels, and labels give none ({str(error).rstrip('.')})",
            _GIVE_LEVELS,
        ) from None


def runnable(sources: Sequence[JudgeSource]) -> dict[str, Judge]:
    """Return the judges that must be run, by name."""
    return {source.name: source.judge for source in sources if source.judge}


def judge_in(spec: JudgeSpec) -> Judge:
    """The judge in a judge file, or the `Judge` that was passed, just as it stands."""
    (judge,) = runnable([resolve_judge(spec)]).values()
    return judge


def from_models(choice: JudgeChoice, default_rubric: str | None) -> list[Judge]:
    """A judge for each model that was named. The default is a gold set's own rubric."""
    if not choice.models:
        if choice.rubric and not any(_is_function(spec, None) for spec in choice.judges):
            raise InputError(
                "a rubric was given with no model to answer it", "Add --model, such as openai/NAME"
            )
        return []
    if not (rubric := choice.rubric or default_rubric):
        raise InputError(
            "a model needs a rubric",
            f"Pass --rubric with a file, or one of: {listing(bundled_rubrics())}",
        )
    rubric = _read_rubric(rubric)
    return [Judge(rubric=rubric, model=model) for model in choice.models]


def configured(judge: Judge, settings: JudgeSettings) -> Judge:
    """The judge with the command's settings.

    A model that runs on this machine takes none but the columns, so that it can stand beside a
    hosted one that has some.
    """
    changes = settings.changes
    judge = replace(judge, mapping={**judge.mapping, **changes.pop("map", {})})
    if registry.runs_here(judge.model):
        return judge
    if judge.is_function:
        return replace(judge, repeats=changes.get("repeats", judge.repeats))
    params = {**judge.params, **changes.pop("params", {})}
    return registry.with_address(replace(judge, params=params, **changes))


def _configured(
    source: JudgeSource, files: DataFiles | None, settings: JudgeSettings | None
) -> JudgeSource:
    if files and source.judge and source.judge.is_function:
        source = source.with_judge(source.judge.with_columns(files.has_column))
    if not (settings and source.judge):
        return source
    judge = configured(source.judge, settings)
    return source.with_judge(with_off_scale(judge, files.options) if files else judge)


def with_off_scale(judge: Judge, options: TableOptions) -> Judge:
    """The judge with what --off-scale adds to it."""
    clip = options.off_scale == "clip" and not registry.runs_here(judge.model)
    return replace(judge, clip=True) if clip else judge


def load_with_judges(
    files: DataFiles,
    sources: Sequence[JudgeSource] = (),
    *,
    needs_text: bool = True,
    needs_labels: bool = True,
) -> Dataset:
    """Load the data with the verdicts that exist, on the scale of the judges that are to be run.

    With no source at all, a gold set's recorded judges take part. Unless it ``needs_text``, the
    columns that a judge reads may be absent; unless it ``needs_labels``, so may every label.
    """
    to_run, options = runnable(sources), files.options
    if criteria := criteria_in(files, [source.table for source in sources if source.table]):
        raise InputError(
            f"the data has several criteria ({listing(criteria)}), and this takes one question",
            "Give it the labels of one",
        )
    if options.criteria or options.multi_label:
        flag = "--criteria" if options.criteria else "--multi-label"
        raise InputError(f"this takes one question, and {flag} asks for criteria", "Leave it out")
    for judge in to_run.values():
        judge.check_one_question()
    columns = [source.name for source in sources if not (source.judge or source.table)]
    tables = [source.table for source in sources if source.table]
    if not sources:
        tables = recorded_tables(files)
    with_scale = {name: judge for name, judge in to_run.items() if not judge.rubric.is_open}
    binary = _binary_scale(with_scale, options)
    for name, judge in to_run.items():
        if name in with_scale and not binary:
            options = _on_scale(options, judge.rubric.scale, name)
        if needs_text:
            _check_slots(files, judge)
        options = replace(options, slots=(*options.slots, *judge.columns.values()))
    files = replace(files, options=options)
    if (with_scale or (to_run and options.levels)) and not (needs_labels or columns or tables):
        scales = (judge.rubric.scale for judge in with_scale.values())
        scale = next(scales, None) or Scale.listed(options.levels, options.scale)
        if not has_labels(files, scale):
            return load_unlabelled(files.with_options(positive=()) if binary else files, scale)
    dataset = load_dataset(
        files, columns, [_without_clashes(files, t) for t in dict.fromkeys(tables)]
    )
    if (unscaled := to_run.keys() - with_scale.keys()) and len(dataset.ratings.scale.levels) < 2:
        raise InputError(
            f"{min(unscaled)} takes its levels from the labels, which have no list of them",
            "List them with --levels, or name the function in a judge file that has levels",
        )
    if not binary:
        return dataset
    note = f"The labels {listing(options.positive)} count as {binary.levels[1]}."
    return replace(dataset.on_binary_scale(binary), notes=[*dataset.notes, note])


def locate_sources(dataset: Dataset, sources: Sequence[JudgeSource]) -> list[JudgeSource] | None:
    """Match each source that has verdicts to its rater. Return None if that is ambiguous."""
    raters, tables = dataset.ratings.having("judge"), [s.table for s in sources if s.table]
    # The raters come in the order in which they are declared: columns, and then files.
    declared: list[str | Table] = [s.name for s in sources if not (s.judge or s.table)]
    declared += [table for table in [*dataset.files.tables, *tables] if table in tables]
    declared = list(dict.fromkeys(declared))
    if declared and len(raters) != len(declared):
        return None
    names, located = dict(zip(declared, raters, strict=False)), []
    for source in sources:
        if source.judge:
            source = replace(source, judge=source.judge.on_scale(dataset.ratings.scale))
        else:
            rater = raters[name := names[source.table or source.name]]
            source = replace(
                source,
                rater=name,
                fingerprints=rater.fingerprints,
                models=rater.models or source.models,
                versions=rater.versions,
            )
        located.append(source)
    return located


def _binary_scale(to_run: Mapping[str, Judge], options: TableOptions) -> Scale | None:
    """The judges' binary scale, if --positive cuts graded labels in two for it."""
    scales = {judge.rubric.scale for judge in to_run.values()}
    if len(scales) != 1 or not options.positive or (scale := scales.pop()).kind != "binary":
        return None
    return None if {*map(fold, options.positive)} <= {*map(fold, scale.levels)} else scale


def _on_scale(options: TableOptions, scale: Scale, name: str) -> TableOptions:
    """Return the options with a judge's scale, and refuse any other scale that they declare."""
    same_levels = not options.levels or [*map(fold, options.levels)] == [*map(fold, scale.levels)]
    if not same_levels or options.scale not in (None, scale.kind):
        raise InputError(
            f"{name} answers on a {scale.kind} scale ({listing(scale.levels)}), and the labels or "
            f"another judge are on another ({listing(options.levels) or options.scale})",
            "Use the rubric that the labels were made with",
        )
    return replace(options, scale=scale.kind, levels=scale.levels)


def _check_slots(files: DataFiles, judge: Judge) -> None:
    for slot, column in judge.columns.items():
        if not files.has_column(column):
            present = dict.fromkeys(name for table in files.tables for name in table.columns)
            purpose = f"the slot {slot} of {judge.rubric.name}"
            if judge.code and judge.is_function:
                purpose = f"the parameter {slot} of {judge.code.name}"
            raise InputError(
                f"there is no column {quote(column)} for {purpose}",
                f"Pass --map {slot}=COLUMN. " + choose_from(column, present),
                where=files.tables[0].path,
            )


def _without_clashes(files: DataFiles, verdicts: Table) -> Table:
    """Drop a verdict file's model and usage columns where the data's own are wanted."""
    wanted = {*map(verdicts.find, files.options.other_columns)}
    shadowed = [name for name in ("model", *USAGE) if name in wanted and files.has_column(name)]
    if verdicts in files.tables or not (shadowed and holds_verdicts(verdicts)):
        return verdicts
    columns = {name: cells for name, cells in verdicts.columns.items() if name not in shadowed}
    return replace(verdicts, columns=columns)
