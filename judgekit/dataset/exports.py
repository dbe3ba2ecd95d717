"""Tools' exports as long tables of one question, with an account of what was left out.

An export holds every question of a form, and every annotation that any person or judge made.
`convert_exports` chooses the question that holds the labels, names the raters, and keeps each one's
latest label for an item. The rest of the package then reads the result as any other long table.
"""

import shlex
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np

from judgekit.data.names import address_of, short_names
from judgekit.data.options import TableOptions
from judgekit.dataset.export_questions import (
    choose_question,
    varying_columns,
    with_radio_buttons_merged,
)
from judgekit.dataset.layout import Layout, export_keys
from judgekit.dataset.predictions import model_versions
from judgekit.errors import InputError, listing, plural, quote
from judgekit.formats.export import LABEL_STUDIO, Annotation, Export
from judgekit.formats.label_studio import selections
from judgekit.formats.table import Table, name_after_file, text_array

_RATER_COLUMN = "annotator (name)"


@dataclass(frozen=True, slots=True, kw_only=True)
class ConvertedExports:
    """The long table that stands for each export, and what the report is to say of them."""

    tables: Mapping[Table, Table] = field(default_factory=dict)
    #: An export that is named as a judge stands for its verdicts. These are its people's labels.
    people: Mapping[Table, Table] = field(default_factory=dict)
    from_label_studio: bool = False
    notes: Sequence[str] = ()
    warnings: Sequence[str] = ()


@dataclass(slots=True, eq=False, kw_only=True)
class _Label:
    """One annotation's answer to the chosen question."""

    table: Table
    tool: str
    annotation: Annotation
    rater: str
    item: str
    #: The task's data. Tasks with one id and different data are not repeats of each other.
    data: tuple[str, ...]
    #: The name under which the question was asked.
    question: str
    value: str

    @property
    def where(self) -> str:
        return self.table.where(self.annotation.row)

    @property
    def key(self) -> tuple[object, ...]:
        """What a later label has in common with the one that it replaces."""
        return self.rater, self.item, self.data, self.question


def convert_exports(
    tables: Sequence[Table],
    options: TableOptions,
    declared_names: Collection[str],
    judge_tables: Collection[Table] = (),
) -> ConvertedExports:
    """Convert those of the tables that are exports to long tables.

    ``declared_names`` are the raters and judges whom the user named. They may be fields of the
    tasks' data, and are never taken for the question. ``judge_tables`` were named as judges.

    Raises
    ------
    InputError
        If the key, the question or an annotator is ambiguous, or a flag does not apply.
    """
    exports = {t: t.export for t in tables if t.export and not is_read_plainly(t, options)}
    others = [table for table in tables if table not in exports]
    if not exports:
        if options.question or options.annotator:
            raise InputError(
                "--question and --annotator are for Label Studio exports and others like them, "
                "and this is not one",
                "Leave them out; in a long table, use --label-column and --rater-column",
                where=tables[0].path,
            )
        return ConvertedExports()
    tools = list(dict.fromkeys(export.tool for export in exports.values()))
    if not others and options.rater_column not in (None, "annotator"):
        raise InputError(
            f"the raters of a {tools[0]} export are its annotators",
            "Leave out --rater-column, and name them with --annotator",
            where=tables[0].path,
        )
    keys = export_keys(exports, others, options.item)
    if others and all(export.is_output and not export.annotations for export in exports.values()):
        # Traces that nobody has assessed only describe the items.
        items = {t: replace(t, export=None, key=keys[t], holds_labels=False) for t in exports}
        return ConvertedExports(tables=items)
    is_question = not others or any(options.label_column in e.untyped for e in exports.values())
    declared = options.question or (options.label_column if is_question else None)
    exports = {t: with_radio_buttons_merged(t, export, declared) for t, export in exports.items()}
    layouts = {Layout(table, keys[table]): export for table, export in exports.items()}
    varying = varying_columns(layouts)
    key_columns = [name for key in keys.values() for name in key]
    taken = [*declared_names, *options.other_columns, *key_columns]
    names, other_questions = choose_question(
        exports, declared, varying, taken, stands_alone=not others
    )
    question = ",".join(names)
    answers = {*names, *(f"{name}.choices" for name in names), *other_questions, *varying}
    fields = {
        table: [name for name in export.fields if not (export.is_flat and name in answers)]
        for table, export in exports.items()
    }

    annotators = _AnnotatorNames(exports, options.annotator)
    all_labels = [
        label
        for layout, export in layouts.items()
        for label in _read_labels(layout, export, names, fields[layout.table], annotators)
    ]
    all_labels = _with_judges_named(all_labels, judge_tables, annotators)
    _refuse_shared_accounts(all_labels, annotators)
    labels = _latest_labels(all_labels)
    long_tables, people = {}, {}
    for layout, export in layouts.items():
        table, columns = layout.table, [export.task, *fields[layout.table]]
        own = [label for label in labels if label.table is table]
        if table in judge_tables and (verdicts := [x for x in own if x.annotation.is_verdict]):
            if by_people := [label for label in own if not label.annotation.is_verdict]:
                people[table] = _long_table(layout, columns, by_people, question)
            own = verdicts
        long_tables[table] = _long_table(layout, columns, own, question)

    notes = [] if declared else [f"Inferred --question {shlex.quote(question)}."]
    if other_questions and not declared:
        notes.append(f"No judge and person both answered the others: {listing(other_questions)}.")
    notes += _count_notes(list(exports.values()), all_labels, labels, question)
    warnings = [
        *_independence_warnings(labels, annotators),
        *_verdict_warnings(all_labels, labels),
        *_replacement_warnings(list(exports.values()), all_labels, labels),
        *(e.warnings[name] for e in exports.values() for name in names if name in e.warnings),
    ]
    numbered = [e.tool for t, e in exports.items() if e.is_numbered and keys[t] == (e.task,)]
    if numbered and (others or tools[1:]) and not options.item:
        warnings.append(
            f"The files were joined on the export's id, which may be {numbered[0]}'s own number "
            "for each task. Check that the others use the same, and say which column with --item."
        )
    return ConvertedExports(
        tables=long_tables,
        people=people,
        from_label_studio=LABEL_STUDIO in tools,
        notes=notes,
        warnings=warnings,
    )


def is_read_plainly(table: Table, options: TableOptions) -> bool:
    """Return whether the user has described an export as the long table that it also is."""
    if table.export is None or table.export.tool == LABEL_STUDIO:
        return False
    return bool(options.rater_column and table.find(options.rater_column))


# Whose label each annotation is


class _AnnotatorNames:
    """The names of a tool's accounts.

    A key of ``declared`` (--annotator) is an account's id, its email address, or a file that one
    person made.
    """

    def __init__(self, exports: Mapping[Table, Export], declared: Mapping[str, str]) -> None:
        self._tables = list(exports)
        self._emails = {
            (table, annotation.annotator): annotation.email
            for table, export in exports.items()
            for annotation in export.annotations
        }
        self._emails |= {
            (table, annotation.editor): annotation.editor_email
            for table, export in exports.items()
            for annotation in export.annotations
            if annotation.editor_email
        }
        declared = {address_of(k, self._addresses): name for k, name in declared.items()}
        self._declared = {key.casefold(): name for key, name in declared.items()}
        accounts = dict.fromkeys(filter(None, (account for _, account in self._emails)))
        files = (name for table in exports for name in _file_names(table))
        known = {key.casefold() for key in (*accounts, *self._emails.values(), *files)}
        if unknown := [key for key in declared if key.casefold() not in known]:
            raise InputError(
                f"--annotator names {quote(unknown[0])}, who annotated nothing",
                f"Use one of: {listing(accounts or (table.path for table in exports))}",
                where=listing(table.path for table in exports),
            )
        for table in filter(self.of_file, exports):
            people = (a.annotator for a in exports[table].annotations if not a.is_verdict)
            if len(in_file := dict.fromkeys(people)) > 1:
                raise InputError(
                    f"--annotator gives this file one name, and it has {len(in_file)} annotators",
                    f"Name each of: {listing(in_file)}",
                    where=table.path,
                )

    @property
    def _addresses(self) -> set[str]:
        return {email or account for (_, account), email in self._emails.items()}

    def of_editor(self, table: Table, account: str) -> str:
        """Return the short name of someone who edited a label, and need not be a rater."""
        name = self.of_account(table, account)
        return short_names(self._addresses | {name}).get(name, name)

    def of_file(self, table: Table) -> str | None:
        """Return the name that was declared for a whole file, if any."""
        return self._lookup(_file_names(table))

    def of_account(self, table: Table, account: str) -> str:
        """Return an account's declared name, or else its email address, or else its id."""
        email = self._emails.get((table, account), "")
        return self._lookup([account, email]) or email or account

    def of_run(self, table: Table) -> str:
        """Name a file by as much of its path as tells it from the other exports."""
        return name_after_file(table, self._tables)

    def of_author(self, table: Table, export: Export, account: str, is_verdict: bool) -> str:
        """Name whoever made an annotation. Only in Label Studio does every person have an id."""
        name = self.of_account(table, account)
        if is_verdict:
            return name or self.of_file(table) or self.of_run(table)
        if name := self.of_file(table) or name:
            return name
        if export.tool == LABEL_STUDIO:
            return ""
        return "human" if export.is_output else self.of_run(table)

    def _lookup(self, keys: Sequence[str]) -> str | None:
        return next(filter(None, (self._declared.get(key.casefold()) for key in keys)), None)


def _file_names(table: Table) -> list[str]:
    return [str(table.path), table.path.name]


def _with_judges_named(
    labels: Sequence[_Label], judge_tables: Collection[Table], annotators: _AnnotatorNames
) -> list[_Label]:
    """Keep each judge apart from a person of its name, and from itself in another named file.

    As with any file of verdicts, a sole judge in one of the ``judge_tables`` is named after it.
    """
    people = {label.rater.casefold() for label in labels if not label.annotation.is_verdict}
    judges = {(label.table, label.rater) for label in labels if label.annotation.is_verdict}
    per_table, names = Counter(table for table, _ in judges), {}
    for table, judge in judges:
        name = judge
        if table in judge_tables:
            run = annotators.of_file(table) or annotators.of_run(table)
            name = run if per_table[table] == 1 else f"{judge}@{run}"
        names[table, judge] = f"{name} (judge)" if name.casefold() in people else name
    return [
        replace(label, rater=names[label.table, label.rater])
        if label.annotation.is_verdict
        else label
        for label in labels
    ]


def _refuse_shared_accounts(labels: Sequence[_Label], annotators: _AnnotatorNames) -> None:
    """Raise if one account labelled an item in two files, with no annotation common to them.

    That may be two people, since everyone who runs a Label Studio of their own is its account 1.
    """
    created: dict[tuple[str, str], dict[Table, set[str]]] = defaultdict(dict)
    for label in (label for label in labels if label.tool == LABEL_STUDIO):
        by_file = created[label.rater, label.item]
        by_file.setdefault(label.table, set()).add(label.annotation.created)
    for (rater, item), by_file in created.items():
        if not set.intersection(*by_file.values()) and not any(map(annotators.of_file, by_file)):
            one, other, *_ = by_file
            raise InputError(
                f"annotator {quote(rater)} labelled item {quote(item)} here and in {other.path}, "
                "so it is ambiguous whether that is one person or two",
                f"Name who made each file: --annotator {one.path}=ann,{other.path}=bo",
                where=one.path,
            )


# The labels, as a long table


def _read_labels(
    layout: Layout,
    export: Export,
    questions: Sequence[str],
    fields: Sequence[str],
    annotators: _AnnotatorNames,
) -> Iterator[_Label]:
    """Yield a label for each annotation that answers the question, or failed to."""
    table, items, parse = layout.table, layout.item_ids(), cache(selections)
    name_of = cache(lambda *author: annotators.of_author(table, export, *author))
    data = [table.columns[name] for name in sorted(fields)]
    has_own_ids = layout.key == (export.task,) and not export.is_numbered
    if has_own_ids and len(set(zip(items, *data, strict=True))) == len(set(items)):
        data = []  # The id is enough, and a later export may describe the same task differently.
    for question, annotation in ((q, each) for q in questions for each in export.annotations):
        if annotation.skipped or question not in annotation.answers:
            continue
        row = annotation.row
        if not (selected := [""] if annotation.failed else parse(annotation.answers[question])):
            continue
        if len(selected) > 1:
            raise InputError(
                f"{quote(question)} has several selections in one annotation "
                f"({listing(map(quote, selected), 4)}), and agreement needs one label",
                "Choose another --question, or ask about each option in a control of its own",
                where=table.where(row),
            )
        if not (rater := name_of(annotation.annotator, annotation.is_verdict)):
            raise InputError(
                "a label has no annotator",
                f"If one person made this file, pass --annotator {table.path.name}=NAME",
                where=table.where(row),
            )
        yield _Label(
            table=table,
            tool=export.tool,
            annotation=annotation,
            rater=rater,
            item=_part_id(items[row], annotation.part),
            data=tuple(cells[row] for cells in data) if data else (),
            question=question,
            value=selected[0],
        )


def _part_id(item: str, part: str) -> str:
    return f"{item}/{part}" if item and part else item


def _latest_labels(labels: Sequence[_Label]) -> list[_Label]:
    """Return, of each rater's labels for an item, the last."""
    latest: dict[tuple[object, ...], _Label] = {}
    for label in labels:
        key = label.key
        if key not in latest or label.annotation.order > latest[key].annotation.order:
            latest[key] = label
    return list(latest.values())


def _long_table(
    layout: Layout, fields: Sequence[str], labels: Sequence[_Label], question: str
) -> Table:
    """Return a table with a row for each task, and then a row for each label.

    The tasks have rows of their own because even one with no label counts in its stratum.
    """
    table, answer = layout.table, f"{question} (answer)"
    divided = {label.annotation.row for label in labels if label.annotation.part}
    tasks = (row for row in range(len(table)) if row not in divided)
    by_rater = defaultdict(list)
    for label in sorted(labels, key=lambda label: label.annotation.row):
        by_rater[label.rater].append(label)
    names = sorted(by_rater, key=lambda name: name.zfill(9) if name.isdecimal() else name)
    labels = [label for name in names for label in by_rater[name]]
    rows = np.array([*tasks, *(label.annotation.row for label in labels)])
    blanks = [""] * (len(rows) - len(labels))
    raters = [*blanks, *(label.rater for label in labels)]
    values = [*blanks, *(label.value for label in labels)]
    annotations = [Annotation(row=0, annotator="", answers={})] * len(blanks)
    annotations += [label.annotation for label in labels]
    columns = {name: table.columns[name][rows] for name in (*layout.key, *fields)}
    if divided:
        parts = (annotation.part for annotation in annotations)
        columns[layout.key[-1]] = text_array(map(_part_id, columns[layout.key[-1]], parts))
    columns |= {_RATER_COLUMN: text_array(raters), answer: text_array(values)}
    if judges := frozenset(label.rater for label in labels if label.annotation.is_verdict):
        columns[f"{answer} status"] = text_array("error" if a.failed else "" for a in annotations)
        columns[f"{answer} score"] = text_array(annotation.score for annotation in annotations)
    return Table(
        path=table.path,
        columns=columns,
        place=lambda row: table.place(rows[row]),
        key=layout.key,
        long_columns=(_RATER_COLUMN, answer),
        judges=judges,
        notes=table.notes,
    )


# Notes and warnings for the report


def _count_notes(
    exports: Sequence[Export], all_labels: Sequence[_Label], kept: Sequence[_Label], question: str
) -> Iterator[str]:
    annotations = [annotation for export in exports for annotation in export.annotations]
    skips = sum(annotation.skipped for annotation in annotations)
    unanswered = max(len(annotations) - skips - len(all_labels), 0)
    verdicts = sum(label.annotation.is_verdict for label in kept)
    judges = {label.rater for label in kept if label.annotation.is_verdict}
    reruns = sum(label.annotation.is_verdict for label in all_labels) - verdicts
    relabelled = len(all_labels) - len(kept) - reruns
    counts = [
        (skips, "skip", ""),
        (sum(export.drafts for export in exports), "draft", ""),
        (sum(len(export.predictions) for export in exports), "prediction", ""),
        (unanswered, "annotation", f" with no answer to {question}"),
        (relabelled, "earlier label", " by someone who labelled the item again"),
        (reruns, "earlier verdict", " of a judge that judged the item again"),
    ]
    left_out = ", ".join(plural(count, noun) + detail for count, noun, detail in counts if count)
    read = [plural(len(kept) - verdicts, "label")] if len(kept) > verdicts or not verdicts else []
    read += [plural(verdicts, "verdict")] if verdicts else []
    tools = " and ".join(dict.fromkeys(export.tool for export in exports))
    yield f"Read {' and '.join(read)} from {tools}" + (
        f", and left out {left_out}." if left_out else "."
    )
    if versions := model_versions(exports):
        others = f" The other model versions: {listing(versions[1:])}." if versions[1:] else ""
        yield f"To take predictions as a judge, pass --judge {shlex.quote(versions[0])}.{others}"
    if any(export.is_flat for export in exports):
        yield "Only its full JSON export shows skips, and labels edited by someone else."
    if numbered := sorted({label.rater for label in kept if label.rater.isdecimal()} - judges):
        yield f"To name annotators, pass --annotator {numbered[0]}=NAME."


def _independence_warnings(labels: Sequence[_Label], annotators: _AnnotatorNames) -> Iterator[str]:
    """Yield warnings of labels that someone else edited, or that began as a prediction."""
    if edited := [label for label in labels if label.annotation.editor]:
        first = edited[0]
        yield (
            f"Someone else last edited {plural(len(edited), 'label')}. Such a label may not be "
            f"independent, and counts as its first author's. The first is item "
            f"{quote(first.item)} ({first.where}): made by {first.rater}, edited by "
            f"{annotators.of_editor(first.table, first.annotation.editor)}."
        )
    if prefilled := [label for label in labels if label.annotation.prefilled]:
        yield (
            f"{plural(len(prefilled), 'label')} began as a prediction that the annotator saw "
            f"(first at {prefilled[0].where}), which inflates agreement with each other and with "
            "that model."
        )


def _verdict_warnings(all_labels: Sequence[_Label], kept: Sequence[_Label]) -> Iterator[str]:
    """Yield warnings of labels made with a verdict in view, and of verdicts that were changed."""
    judged_at: dict[tuple[str, str], tuple[float, float]] = {}
    for label in (label for label in all_labels if label.annotation.is_verdict):
        key, order = (label.tool, label.item), label.annotation.order
        judged_at[key] = min(order, judged_at.get(key, order))
    people = [label for label in kept if not label.annotation.is_verdict]
    if overrides := [label for label in people if label.annotation.overrides]:
        yield (
            f"{plural(len(overrides), 'label')} overrode a verdict or label that was in view "
            f"(first by {overrides[0].rater} at {overrides[0].where}), and so cannot be "
            "independent. An overridden verdict still counts as the judge's. If people labelled "
            "only where they disagreed, the judge looks worse than it is."
        )
    later = [
        label
        for label in people
        if label.annotation.order > judged_at.get((label.tool, label.item), label.annotation.order)
        and not label.annotation.overrides
    ]
    if later:
        yield (
            f"{plural(len(later), 'label')} of {len(people):,} came after a judge's verdict, which "
            f"{later[0].tool} shows beside the item (first at {later[0].where}). Labels made with "
            "the verdict in view inflate agreement with the judge."
        )
    if changed := [x for x in kept if x.annotation.is_verdict and x.annotation.changed]:
        yield (
            f"Someone edited {plural(len(changed), 'verdict')} in place (first at "
            f"{changed[0].where}), and the export has only the new value. A corrected verdict "
            "flatters the judge."
        )


def _replacement_warnings(
    exports: Sequence[Export], all_labels: Sequence[_Label], kept: Sequence[_Label]
) -> Iterator[str]:
    """Yield warnings that what was taken for a repeat may have been another item or rater."""
    if len(all_labels) == len(kept):
        return
    if any(export.is_flat for export in exports) and len(all_labels) > 1.1 * len(kept) + 2:
        yield (
            f"{len(all_labels) - len(kept):,} labels were replaced by the same person's later "
            "ones. If those are for different items, name all their key columns with --item."
        )
    latest = {label.key: label.value for label in kept}
    unsigned = (
        label
        for label in all_labels
        if label.tool != LABEL_STUDIO
        and (label.annotation.is_verdict or not label.annotation.annotator)
    )
    if replaced := [label for label in unsigned if label.value != latest[label.key]]:
        yield (
            f"A later and different answer under the same name replaced "
            f"{plural(len(replaced), 'earlier one')} (first of {replaced[0].rater}, at "
            f"{replaced[0].where}). If they came from different people, or versions of a judge, "
            f"give each its own name in {replaced[0].tool}."
        )
