"""The rounds of a gold set that have not been closed, whose items no other round may draw.

Those beside the gold set or the new round are found by looking. Any other is listed in a hidden
file in the gold set's folder.
"""

from collections.abc import Iterator
from contextlib import AbstractContextManager, suppress
from pathlib import Path

from judgekit.annotation.gold.gold_set import GoldSet
from judgekit.annotation.rounds import PLAN_FILE, Plan, Round, is_round, stored_path
from judgekit.errors import InputError
from judgekit.formats.folder import finish_update, lock_folder, read_between_updates
from judgekit.formats.toml import Schema, as_toml, read_toml
from judgekit.formats.writing import write_text

_LIST = ".rounds.toml"


class _RoundList(Schema):
    #: Paths from the gold set's folder.
    folders: tuple[str, ...] = ()


def turn_to_draw(gold: Path) -> AbstractContextManager[None]:
    """Wait until no other round is being drawn for a gold set, and keep the others waiting.

    This is not the gold set's own lock, since a draw may run a judge for a long time.
    """
    return lock_folder(gold / _LIST, wait=True)


def list_round(folder: Path, gold: Path) -> None:
    """Make sure that later draws will find a round. The caller has the `turn_to_draw`."""
    if folder.resolve().parent != gold.resolve().parent:
        folders = dict.fromkeys([*_listed(gold), stored_path(folder, gold)])
        write_text(gold / _LIST, as_toml(_RoundList(folders=tuple(folders))))


def open_rounds(gold: GoldSet, beside: Path) -> Iterator[Round]:
    """Yield the rounds that have yet to be added to a gold set, given a new round's folder."""
    return _rounds_for(gold, beside, are_added=False)


def added_rounds(gold: GoldSet) -> list[Round]:
    """Return those of a gold set's own rounds whose folders can still be found and read."""
    rounds = list[Round]()
    with suppress(InputError):
        rounds.extend(_rounds_for(gold, gold.folder, are_added=True) if gold.rounds else ())
    return rounds


def _rounds_for(gold: GoldSet, beside: Path, *, are_added: bool) -> Iterator[Round]:
    home = gold.folder.resolve()
    folders = {path.resolve(): path for path in (home / each for each in _listed(home))}
    for parent in (gold.folder.parent, beside.parent):
        # A round whose draw was cut short may have its plan only in the update that is pending.
        plans = [*parent.glob(f"*/{PLAN_FILE}"), *parent.glob(f"*/.update/{PLAN_FILE}")]
        paths = (parent / plan.relative_to(parent).parts[0] for plan in plans)
        folders |= {path.resolve(): path for path in paths}
    for _, folder in sorted(folders.items()):
        finish_update(folder)
        if not is_round(folder):
            continue
        plan = read_toml(folder / PLAN_FILE, Plan)
        is_added = gold.holds(Round(folder, plan, [], []).id)
        if (folder / plan.gold).resolve() == home and is_added == are_added:
            yield read_round(folder)


def read_round(folder: Path) -> Round:
    """Read a round without its lock, while another command may be changing it."""
    return read_between_updates(folder / PLAN_FILE, lambda: Round.read(folder))


def _listed(gold: Path) -> tuple[str, ...]:
    return read_toml(gold / _LIST, _RoundList).folders if (gold / _LIST).is_file() else ()
