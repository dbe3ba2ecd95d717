"""`score_persona`, and the reading of the profiles and of what they are held against."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from judgekit.errors import InputError, listing, quote
from judgekit.formats import opening
from judgekit.formats.read import Source
from judgekit.formats.writing import check_writable
from judgekit.judge.dry_run import Preview
from judgekit.memory.corpus import open_corpus
from judgekit.memory.options import CorpusOptions, PersonaOptions
from judgekit.memory.persona import judging
from judgekit.memory.persona.judging import AUDIT, MATCH, Profiles, Systems, people_of
from judgekit.memory.persona.metrics import measure
from judgekit.memory.persona.report import FIELDS_FILE, PersonaResult, write_fields
from judgekit.memory.readers.profiles import read_profiles
from judgekit.memory.retrievers import History, histories
from judgekit.memory.scoring.questions import named_sources, select_metrics
from judgekit.memory.scoring.session import InstrumentSession
from judgekit.report.entry_point import entry_point

Sources: TypeAlias = Source | Sequence[Source]

_QUESTIONS = {"f1": MATCH, "agreement": MATCH, "audit": AUDIT}


@entry_point(PersonaOptions)
def score_persona(
    profiles: Sources | Mapping[str, Sources], **keywords: Any
) -> PersonaResult | Preview:
    """Score rebuilt profiles against a reference, each other, and the conversations.

    Each field is tried against the ``candidates`` that are spelled most like it, and audited on
    the ``turns`` that BM25 finds for it.

    Parameters
    ----------
    profiles : path, DataFrame, a list of them, or a dict of those by system
        Nested JSON, or tables with the columns person, field and value. Unless a file names its
        systems, it is one run of the system that is named after it, or by ``NAME=FILE``.
    **keywords
        The fields of `PersonaOptions`. Each is named like its flag, and None leaves it unset.

    Returns
    -------
    PersonaResult
        Each system's precision, recall, F1 and audit, and its difference from the first system.
        With ``dry_run``, it is a `Preview` of what the run would send and spend.

    Raises
    ------
    InputError
        If a file or an option cannot be used as it is.
    JudgeError
        If a judge cannot be run. Whatever was judged by then stays in the cache.
    """
    options = PersonaOptions.parse(keywords)
    systems = _read_systems(profiles)
    selected = _select_metrics(options, systems)
    questions = [each for each in (MATCH, AUDIT) if each in map(_QUESTIONS.get, selected)]
    session = InstrumentSession("score persona", questions, options)
    judged = [name for name in selected if _QUESTIONS[name].name in session.judges]
    reference = _read_reference(options.reference, systems) if "f1" in judged else {}
    corpus, notes, warnings = (
        _read_corpus(options.conversations, systems) if "audit" in judged else ({}, [], [])
    )
    if options.output:
        check_writable(options.output / FIELDS_FILE)

    pairs = list(judging.pairs_with_reference(systems, reference))
    pairs += judging.pairs_between_runs(systems) if "agreement" in judged else ()
    matcher = judging.FieldMatcher(pairs, options.candidates)
    claims = judging.claim_rows(systems, corpus, options.turns)
    session.corrections.check({MATCH.name: matcher.rows, AUDIT.name: list(claims.values())})
    matches = matcher.match(session) if pairs else []
    audit = judging.audit_claims(session, claims) if corpus else {}
    if options.limits.dry_run:
        return session.preview()

    if options.output:
        write_fields(options.output, systems, matches, audit)
    for question in session.corrections.gold_sets:
        session.corrections.correct(question)
    return PersonaResult(
        metrics=measure(systems, matches, reference, audit, corpus, options.intervals),
        candidates=options.candidates,
        turns=options.turns if corpus else None,
        unjudged=[name for name in selected if name not in judged],
        reading_notes=notes,
        reading_warnings=warnings,
        run=session.finish(),
    )


def _select_metrics(options: PersonaOptions, systems: Systems) -> list[str]:
    unmet = {
        "f1": "--reference" if options.reference is None else None,
        "agreement": None if any(judging.pairs_between_runs(systems)) else "two runs on one person",
        "audit": None if options.conversations.corpus else "--corpus",
    }
    if not (selected := select_metrics(options.metric, unmet)):
        raise InputError(
            "there is nothing to hold the profiles against",
            "Pass --reference, --corpus or a second run",
        )
    return selected


def _read_systems(sources: Sources | Mapping[str, Sources]) -> Systems:
    """Unless the file says, a system is named by the file, and each of its files is a run."""
    systems: Systems = {}
    files: Counter[str] = Counter()
    for name, source in named_sources(sources):
        profiles = read_profiles(source)
        is_frame = isinstance(source, pd.DataFrame)
        where = "DataFrame" if is_frame else str(opening.display_path(Path(source)))
        stated = {owner.system for owner in profiles}
        if name and len(stated) > 1:
            raise InputError("this names several systems itself", f"Leave out {name}=", where=where)
        names = {system: name or system or Path(where).stem for system in stated}
        files.update(set(names.values()))
        for owner, fields in profiles.items():
            system = names[owner.system]
            run = owner.run or str(files[system])
            by_person = systems.setdefault(system, {}).setdefault(run, {})
            if owner.person in by_person:
                raise InputError(
                    f"run {quote(run)} of {quote(system)} has a profile of {quote(owner.person)} "
                    "already",
                    "Give each run its own name, or each system with NAME=FILE",
                    where=where,
                )
            by_person[owner.person] = fields
    if not systems:
        raise InputError("there are no profiles to score", "Name a file of them")
    return systems


def _read_reference(source: Source, systems: Systems) -> Profiles:
    reference: Profiles = {}
    for owner, fields in read_profiles(source).items():
        if owner.person in reference:
            raise InputError(
                f"the reference has two profiles of {quote(owner.person)}", "Keep one run of it"
            )
        reference[owner.person] = fields
    _check_people(systems, reference, "the reference")
    return reference


def _read_corpus(
    options: CorpusOptions, systems: Systems
) -> tuple[dict[str, History], list[str], list[str]]:
    """Return each person's history, and the notes and warnings of reading them."""
    with open_corpus(options.corpus, options.columns) as corpus:
        people = histories(corpus)
    _check_people(systems, people, "the corpus")
    return people, corpus.notes, corpus.warnings


def _check_people(systems: Systems, people: Collection[str], what: str) -> None:
    for system, runs in systems.items():
        if not any(person in people for person in people_of(runs)):
            raise InputError(
                f"none of the people of {quote(system)} ({listing(people_of(runs), 3)}) is in "
                f"{what}, which has {listing(people, 3)}",
                'Name them alike. Nested JSON is read as {PERSON: PROFILE}, unless it has "person"',
            )
