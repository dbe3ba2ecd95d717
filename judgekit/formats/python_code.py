"""Finding the user's code by its address, and identifying it with or without importing it."""

import hashlib
import importlib
import inspect
import linecache
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stdout
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import partial, reduce
from importlib.machinery import PathFinder, SourceFileLoader
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

from judgekit.data.code import Code, Declared, split_address, with_path
from judgekit.data.judge import Judge
from judgekit.data.option_group import several
from judgekit.errors import InputError, JudgekitError, choose_from, listing, quote
from judgekit.formats.python_imports import (
    imported_files,
    imported_when_called,
    loaded_from,
    loads_a_file,
)
from judgekit.formats.python_state import LiveState, home_of, is_installed, read_source, source_file

_UNDECLARED = Declared()
#: The user's modules that were imported on the way to a function. They are forgotten before the
#: next one is loaded, as they may have been edited, or have namesakes in another folder.
_imported: set[str] = set()
#: The files of the modules that a function may import when it is called, to be forgotten likewise.
_not_yet_imported: set[str] = set()


# Identifying code that is loaded


def describe(
    target: Callable[..., Any], *, address: str | None = None, listed: Declared = _UNDECLARED
) -> Code:
    """Return the identity of a callable. ``address`` is where it was found, if it was looked up."""
    home, name = home_of(target) or {}, _name_of(target)
    file = source_file(home)
    if address:
        name = address.rpartition(":")[2]
    elif file and home.get(name) is target:
        is_in_package = home.get("__package__") and home["__name__"] != "__main__"
        address = f"{home['__name__'] if is_in_package or is_installed(file) else file}:{name}"
    state = LiveState(target, opens_objects=not address)
    places = {_place(path, space): path for path, space in state.modules.items()}
    if file:
        places[_place(file, home)] = file
    first = address and _locate(address.rpartition(":")[0])
    if first and first not in places.values():
        places[str(address).rpartition(":")[0] if is_installed(first) else first] = first
    imports = imported_files(places.values())
    places |= {path: path for path in sorted(imports)}
    loaded = loaded_from(imports).values()
    state.check_loaded(loaded)
    _not_yet_imported.update(imports - {module.__file__ for module in loaded})
    own = _declared_by(target, Path(file).parent if file else Path())
    is_declared = own.version is not None or listed.version is not None
    warnings = [*_warnings(name, state, is_declared=is_declared)]
    if not (is_declared or own.files or listed.files):
        warnings += [
            f"{Path(path).name} reads a file, and a change to that would go unseen. If the "
            f"verdicts of {name} depend on it, declare it among its files."
            for path in places.values()
            if loads_a_file(path)
        ]
    return Code(
        name=name,
        address=None if state.edited else address,
        sources={
            p: _digest_of(places[p]) for p in sorted(places, key=lambda p: places[p] != first)
        },
        own=own,
        listed=listed,
        state=state.digest,
        target=target,
        text=read_source(first) if first else None,
        warnings=tuple(warnings),
    )


def describe_function(
    target: Callable[..., Any], *, address: str | None = None, listed: Declared = _UNDECLARED
) -> Code:
    """Do `describe`, and find the parameters that an item fills.

    One with a default is the function's own setting, unless the default is None or empty text.
    """
    code = describe(target, address=address, listed=listed)
    try:
        signature = inspect.signature(target)
    except ValueError:
        signature = inspect.Signature()
    named = [
        each
        for each in signature.parameters.values()
        if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
    ]
    if not named:
        raise InputError(
            f"{code.name} has no named parameter, so it cannot be given an item",
            "Wrap it in a function whose parameters are named after columns, as in grade(answer)",
        )
    optional = [p.name for p in named if isinstance(p.default, str | None) and not p.default]
    required = [each.name for each in named if each.default is each.empty]
    return replace(code, parameters=tuple(required or [named[0].name]), optional=tuple(optional))


def declare(files: Iterable[object], version: object, folder: Path) -> Declared:
    """Read the declared files, whose paths are taken from ``folder``."""
    paths = [os.path.abspath(folder / str(file)) for file in files]
    if missing := [path for path in paths if not os.path.isfile(path)]:
        raise InputError(
            "this file is declared by a judge's code, and is not there",
            "Give its path from the folder of the file that declares it",
            where=missing[0],
        )
    digests = {path: _digest_of(path) for path in paths}
    return Declared(files=digests, version=None if version is None else str(version))


def _declared_by(target: Any, folder: Path) -> Declared:
    """Read the attributes ``files`` and ``version``. A class's property is not yet a value."""
    holders = target, getattr(target, "func", None), getattr(target, "__self__", None)
    files, version = (
        next((v for each in holders if isinstance(v := getattr(each, name, None), kinds)), None)
        for name, kinds in (
            ("files", (str, os.PathLike, list, tuple)),
            ("version", (str, int, float, tuple)),
        )
    )
    return declare(several(files), version, folder)


def _warnings(name: str, state: LiveState, *, is_declared: bool) -> Iterator[str]:
    remedy = "Declare a version for it, and change that with each edit."
    if state.edited:
        yield (
            f"What is loaded of {listing(Path(file).name for file in sorted(state.edited))} is not "
            f"what the file now says. {name} was run as it is loaded; reload it to run the file."
        )
    if not (state.has_source or is_declared):
        yield f"The source of {name} cannot be read, so an edit to it may go unseen. {remedy}"
    elif state.opaque and not is_declared:
        yield (
            f"{name} uses objects of other packages ({listing(sorted(state.opaque))}), and a "
            f"change inside those may go unseen. {remedy}"
        )


def _name_of(target: Any) -> str:
    inner = target.func if isinstance(target, partial) else target
    name = getattr(target, "__name__", None) or getattr(inner, "__name__", type(inner).__name__)
    return str(name).strip("<>")


def _place(file: str, namespace: Mapping[str, Any]) -> str:
    name = str(namespace.get("__name__"))
    return name if is_installed(file) and namespace.get("__spec__") else file


def _locate(place: str) -> str | None:
    """Return the file at a path, or a module's source file, without importing anything."""
    if os.path.isabs(place):
        return place if os.path.isfile(place) else None
    if place in sys.modules:
        return source_file(vars(sys.modules[place]))
    top, *rest = place.split(".")
    spec = find_spec(top)
    for name in rest:
        spec = spec and PathFinder.find_spec(name, [*(spec.submodule_search_locations or ())])
    return source_file({"__file__": spec and spec.origin})


def _digest_of(place: str) -> str:
    """Hash a file. Its line endings are left out, as a checkout may change them."""
    if not (file := _locate(place)):
        return "absent"
    digest = hashlib.sha256()
    with open(file, "rb") as lines:
        for line in lines:
            digest.update(line.replace(b"\r\n", b"\n"))
    return digest.hexdigest()[:16]


# Importing


def function_at(address: str, folder: Path = Path(), listed: Declared = _UNDECLARED) -> Code:
    """Return the function at ``FILE.py:name`` or ``package.module:name``, as seen from a folder."""
    if not split_address(address):
        raise InputError(
            f"{quote(address)} does not name a function",
            "Write it like grader.py:grade, or package.module:grade",
        )
    address = with_path(address, lambda path: os.path.abspath(folder / path))
    if records := _RECORDS.get():
        return records.current(address, listed)
    return describe_function(load_function(address, folder), address=address, listed=listed)


def is_module(name: str) -> bool:
    """Return whether a name starts with a package or module that is here or is installed."""
    top = name.partition(".")[0]
    return top in sys.modules or bool(find_spec(top) or PathFinder.find_spec(top, [os.getcwd()]))


def reloaded(code: Code) -> Code:
    """Return a function as it is now. The files that it reads may have changed since it was met."""
    if code.target is None:
        return code
    now = as_on_disk(code)
    if code.address and now.identity != code.identity:
        return function_at(code.address, listed=now.listed)
    return describe_function(code.target, address=code.address, listed=now.listed)


def restored(record: Code) -> Code:
    """Load a function that a gate recorded, from the copy of its module if that has been edited."""
    assert record.address is not None
    now, copied = as_on_disk(record), dict([*record.sources.items()][:1])
    check_unedited(record, replace(now, sources={**now.sources, **copied}))
    is_edited = now.sources != record.sources
    target = load_function(record.address, Path(), record.text if is_edited else None)
    return replace(record, target=target, state=LiveState(target, opens_objects=False).digest)


def check_unedited(record: Code, now: Code) -> None:
    """Refuse to have today's code answer in the name of a recorded judge."""
    if changes := now.changes_from(record):
        raise InputError(
            f"the recorded {record.name} lacks some verdicts, and can no longer be run as it was "
            f"({'; '.join(changes)})",
            "Undo that edit, run judgekit gate --record, and then make the edit again",
        )


def check_imports(code: Code) -> None:
    """Refuse code whose calls would import another judge's module in place of its own."""
    for file in filter(os.path.isabs, code.sources):
        if os.path.isfile(file) and (others := imported_when_called(file) - code.sources.keys()):
            raise InputError(
                f"a call of {code.name} would import {min(others)}, which is not its own module",
                "Import that at the top of the file, or give the two modules different names",
                where=file,
            )


def load_function(address: str, folder: Path, text: str | None = None) -> Callable[..., Any]:
    """Import the function at ``/absolute/FILE.py:name``, or at ``module:name`` from a folder.

    ``text`` is source to run in place of the module's own.
    """
    place, _, name = address.rpartition(":")
    is_file = place.endswith(".py") and os.path.isabs(place)
    if is_file and text is None and not os.path.isfile(place):
        raise InputError("there is no such file", "Check the path", where=place)
    with _importing(place, [Path(place).parent] if is_file else [Path(), folder]):
        if is_file or text is not None:
            module = _execute(place, text)
        else:
            module = importlib.import_module(place)
    try:
        target: Callable[..., Any] = reduce(getattr, name.split("."), module)  # type: ignore[assignment]
    except AttributeError:
        functions = [n for n, value in vars(module).items() if home_of(value) is vars(module)]
        remedy = choose_from(name, functions) if functions else "Define it there"
        raise InputError(f"there is no function {quote(name)}", remedy, where=place) from None
    if not callable(target):
        raise InputError(f"{name} is not a function", "Name one that takes an item", where=place)
    return target


def _execute(place: str, text: str | None) -> ModuleType:
    """Run a module's source, and never its cached bytecode, which can outlive a quick edit."""
    file = _locate(place) or place
    module = ModuleType(f"_judge_{Path(file).stem}")
    module.__file__, module.__loader__ = file, SourceFileLoader(module.__name__, file)
    if not os.path.isabs(place):
        module.__package__ = place if Path(file).stem == "__init__" else place.rpartition(".")[0]
    sys.modules[module.__name__] = module
    source = read_source(file) if text is None else text
    exec(compile(source, file, "exec", dont_inherit=True), vars(module))
    return module


@contextmanager
def _importing(place: str, folders: Sequence[Path]) -> Iterator[None]:
    """Let a module import its neighbours, as a script can, and report its failure in one line."""
    _imported.update(loaded_from(_not_yet_imported))
    _not_yet_imported.clear()
    while _imported:
        sys.modules.pop(_imported.pop(), None)
    for folder in map(os.path.abspath, folders):
        sys.path[:] = [folder, *(entry for entry in sys.path if entry != folder)]
    importlib.invalidate_caches()
    linecache.checkcache()
    before, dont_write_bytecode = set(sys.modules), sys.dont_write_bytecode
    sys.dont_write_bytecode = True
    try:
        with redirect_stdout(sys.stderr):
            yield
    except JudgekitError:
        raise
    except (Exception, SystemExit) as error:
        raise InputError(
            f"it cannot be imported ({type(error).__name__}: {' '.join(str(error).split())[:200]})",
            "Mend that, or install what it needs where judgekit is installed",
            where=place,
        ) from error
    finally:
        sys.dont_write_bytecode = dont_write_bytecode
        for name in sys.modules.keys() - before:
            file = source_file(getattr(sys.modules[name], "__dict__", {}))
            if file and not is_installed(file):
                _imported.add(name)


# Identifying code from a gate's records


@dataclass(frozen=True, slots=True)
class Records:
    """The judges that a gate has recorded, and what to do if the code is none of theirs."""

    judges: Sequence[Judge]
    remedy: str

    def current(self, address: str, listed: Declared) -> Code:
        """Return the record of the code at an address whose files are still as they were."""
        changes: list[str] = []
        for code in (judge.code for judge in self.judges):
            if code and code.address == address:
                changes = as_on_disk(code, listed).changes_from(code)
                if not changes:
                    return code
        raise InputError(
            f"the recorded verdicts are stale for this judge ({'; '.join(changes)})"
            if changes
            else "no verdicts are recorded for this judge",
            self.remedy,
        )


_RECORDS: ContextVar[Records | None] = ContextVar("recorded_judges", default=None)


@contextmanager
def without_importing(records: Records | None) -> Iterator[None]:
    """In the block, code is known from these records and its files. None leaves importing on."""
    token = _RECORDS.set(records)
    try:
        yield
    finally:
        _RECORDS.reset(token)


def records_in_force() -> Records | None:
    """Return what `without_importing` was given, inside its block."""
    return _RECORDS.get()


def as_on_disk(code: Code, listed: Declared | None = None) -> Code:
    """Return the code with its files' digests as they are now, and what a judge file now lists."""
    listed = listed or replace(code.listed, files=_reread(code.listed.files))
    own = replace(code.own, files=_reread(code.own.files))
    return replace(code, sources=_reread(code.sources), own=own, listed=listed)


def files_of(code: Code) -> list[str]:
    """Return the path of each file that the code's identity covers."""
    return [*filter(None, map(_locate, [*code.sources, *code.own.files, *code.listed.files]))]


def _reread(digests: Mapping[str, str]) -> dict[str, str]:
    return {place: _digest_of(place) for place in digests}
