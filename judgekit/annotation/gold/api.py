"""The functions behind the ``gold`` commands."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from judgekit.annotation.closing import unadded_labels
from judgekit.annotation.gold.editing import adopt, correct, open_for_editing, retire
from judgekit.annotation.gold.gold_set import GoldSet, check_files
from judgekit.annotation.gold.importing import import_table
from judgekit.annotation.gold.memuse import (
    PILOT_CREDIT,
    PILOT_ITEMS,
    PILOT_LICENCE,
    PILOT_NAME,
    PILOT_URL,
    import_pilot,
)
from judgekit.annotation.gold.report import adoption_warnings, mixed_guidance
from judgekit.annotation.gold.results import (
    GoldCheck,
    GoldCorrection,
    GoldEntry,
    GoldList,
    GoldRetirement,
    GoldSummary,
)
from judgekit.annotation.gold.summary import summarise
from judgekit.annotation.options import (
    CheckOptions,
    CorrectOptions,
    DownloadOptions,
    ImportOptions,
    RetireOptions,
)
from judgekit.dataset.files import Data, locate
from judgekit.errors import InputError
from judgekit.formats.gold_set import read_card
from judgekit.formats.paths import bundled_gold_sets
from judgekit.formats.table import as_text
from judgekit.report.entry_point import entry_point
from judgekit.report.result import command


def list_gold() -> GoldList:
    """List the gold sets under the working folder, the bundled ones and the downloadable one.

    Returns
    -------
    GoldList
    """
    bundled = bundled_gold_sets()
    cards = sorted([*Path().glob("*/gold.toml"), *Path().glob("[!.]*/*/gold.toml")])
    here = [card.parent for card in cards if card.parent.resolve() not in bundled.values()]
    sets = [_gold_entry(str(folder), folder, "here") for folder in here]
    sets += [_gold_entry(name, folder, "bundled") for name, folder in bundled.items()]
    if not Path(PILOT_NAME).exists():
        where = command("gold", "download")
        sets.append(GoldEntry(name=PILOT_NAME, items=PILOT_ITEMS, labelled_by="human", where=where))
    return GoldList(sets=sets)


def _gold_entry(name: str, folder: Path, where: str) -> GoldEntry:
    try:
        gold = GoldSet(folder)
        card = gold.required_card()
    except InputError:
        return GoldEntry(name=name, items="damaged", where=where)
    return GoldEntry(
        name=name,
        items=len(gold.live_design),
        labelled_by=card.labelled_by,
        version=card.version,
        where=where,
    )


def describe_gold(name: str | Path) -> GoldSummary:
    """Summarise a gold set's labels and design.

    Parameters
    ----------
    name : str or Path
        The gold set's folder, or the name of a bundled one.

    Returns
    -------
    GoldSummary

    Raises
    ------
    InputError
        If it is not a gold set, or cannot be read.
    """
    return summarise(name, GoldSet(locate(name)))


@entry_point(CheckOptions)
def check_gold(name: str | Path, **keywords: Any) -> GoldCheck:
    """Check a gold set for damage, for errors, and for leaks between dev and test.

    Parameters
    ----------
    name : str or Path
        The gold set's folder, or the name of a bundled one.
    **keywords
        The fields of `CheckOptions`.

    Returns
    -------
    GoldCheck

    Raises
    ------
    InputError
        For the first error that is found, or an edit that cannot be adopted.
    """
    options, folder, adopted = CheckOptions.parse(keywords), locate(name), None
    if options.adopt:
        with open_for_editing(folder, adopting=True) as gold:
            adopted = adopt(gold, options.reason, options.by)
    gold = GoldSet(folder)
    summary = summarise(name, gold)
    check_files(gold, summary.card, gold.history)
    warnings = [*(adoption_warnings(adopted) if adopted else ()), *summary.warnings]
    warnings += unadded_labels(gold)
    return GoldCheck(summary=summary, adopted=adopted, warnings=warnings)


@entry_point(CorrectOptions)
def correct_gold(name: str | Path, item: str, label: str, **keywords: Any) -> GoldCorrection:
    """Record an item's true label, with the reason. Its raters' own labels stay.

    Parameters
    ----------
    name : str or Path
        The gold set's folder.
    item, label : str
        The item's id, and one of the scale's levels.
    **keywords
        The fields of `CorrectOptions`.

    Returns
    -------
    GoldCorrection

    Raises
    ------
    InputError
        If the set is damaged or bundled, or has no such item, criterion or level.
    """
    options, folder = CorrectOptions.parse(keywords), locate(name)
    with open_for_editing(folder) as gold:
        record = correct(
            gold,
            as_text(item),
            as_text(label),
            criterion=options.criterion,
            reason=options.reason,
            by=options.by,
        )
        version = read_card(folder).version
    was = gold.history.standing[record.item, record.criterion]
    return GoldCorrection(
        name=str(name), version=version, label=record, before=was.truth, raters=len(was.independent)
    )


@entry_point(RetireOptions)
def retire_round(name: str | Path, round_name: str, **keywords: Any) -> GoldRetirement:
    """Take a round, such as a pilot, out of a gold set's figures. The history keeps its labels.

    Parameters
    ----------
    name : str or Path
        The gold set's folder.
    round_name : str
        The round, as `describe_gold` names it.
    **keywords
        The fields of `RetireOptions`.

    Returns
    -------
    GoldRetirement

    Raises
    ------
    InputError
        If the set has no such round, or the other rounds cannot stand for the pool without it.
    """
    options, folder = RetireOptions.parse(keywords), locate(name)
    with open_for_editing(folder) as gold:
        added = retire(gold, round_name, options.reason)
        after = GoldSet(folder).history
    return GoldRetirement(
        name=str(name),
        version=after.card.version,
        round=added,
        labels=sum(record.round == added.name for record in after.records),
        items_retired=len(gold.history.items) - len(after.items),
        items=len(after.items),
        items_picked=len(after.picked),
        warnings=mixed_guidance(str(name), after),
    )


@entry_point(ImportOptions)
def import_gold(data: Data, **keywords: Any) -> GoldSummary:
    """Make a gold set from a table of labels.

    Parameters
    ----------
    data : path, DataFrame, or a list of them
        Any table that `agree` reads. The labelled rows are taken to be a random sample of all rows.
    **keywords
        The fields of `ImportOptions`.

    Returns
    -------
    GoldSummary

    Raises
    ------
    InputError
        If the output exists, or the table has no labels or no sound design.
    """
    options = ImportOptions.parse(keywords)
    assert options.output
    notes, warnings = import_table(data, options)
    summary = describe_gold(options.output)
    return replace(summary, notes=notes, warnings=[*warnings, *summary.warnings])


def download_gold(
    *, show_licence: Callable[[str], None], confirm: Callable[[], bool], **keywords: Any
) -> GoldSummary:
    """Download the MemUse pilot as a gold set, once its licence is accepted.

    Parameters
    ----------
    show_licence : callable
        Shows the credit and the licence to the user.
    confirm : callable
        Asks whether they accept it. It is not called if ``accept_licence`` is set.
    **keywords
        The fields of `DownloadOptions`.

    Returns
    -------
    GoldSummary

    Raises
    ------
    InputError
        If the licence is not accepted, or the file cannot be fetched or is not the pilot.
    """
    options = DownloadOptions.parse(keywords)
    show_licence(f"{PILOT_CREDIT} {PILOT_LICENCE}")
    if not (options.accept_licence or confirm()):
        raise InputError("the licence was not accepted", "If you accept it, pass --accept-licence")
    output = options.output or Path(PILOT_NAME)
    warnings = import_pilot(options.source or PILOT_URL, output)
    summary = describe_gold(output)
    return replace(summary, warnings=[*warnings, *summary.warnings], next_command="agree")
