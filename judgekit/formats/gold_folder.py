"""A gold set's folder: its card, ratings and design, and the items' text if that is present."""

from dataclasses import replace
from pathlib import Path

from judgekit.data.gold import LabelledBy
from judgekit.data.scale import Kind
from judgekit.errors import InputError
from judgekit.formats import bundled
from judgekit.formats.folder import finish_update
from judgekit.formats.read import read
from judgekit.formats.table import Table
from judgekit.formats.tomlfile import Schema, read_toml


class Addition(Schema):
    """What one version of a gold set added: a round, or an imported table."""

    id: str
    name: str
    items: int
    #: How the items were drawn, in words.
    drawn: str
    annotators: tuple[str, ...] = ()
    #: The baseline and the candidate on whose disagreements it was drawn: for each, its
    #: fingerprint, or its name if it has none.
    compared: tuple[str, ...] = ()


class Card(Schema):
    version: int = 1
    labelled_by: LabelledBy
    synthetic: bool = False
    rubric: str | None = None
    scale: Kind
    levels: tuple[str, ...]
    description: str = ""
    rounds: tuple[Addition, ...] = ()


def read_card(folder: Path) -> Card:
    """A rubric that is not a bundled one comes back as a path from here."""
    finish_update(folder)
    if not (folder / "gold.toml").is_file():
        raise InputError(
            "this folder has no gold.toml, so it is not a gold set",
            "Name the files in it instead",
            where=folder,
        )
    card = read_toml(folder / "gold.toml", Card)
    if card.rubric and card.rubric not in bundled.rubrics():
        card.rubric = str(folder / card.rubric)
    return card


def read_gold_folder(folder: Path) -> tuple[Card, list[Table]]:
    card = read_card(folder)
    described = [folder / "design.csv", *folder.glob("items.jsonl")]
    tables = [replace(read(path), holds_labels=False) for path in described]
    return card, [*tables, read(folder / "ratings.csv")]
