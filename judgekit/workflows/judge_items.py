"""``judge``: a verdict for every item of a file, however large."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any, Unpack

import numpy as np
import pandas as pd

from judgekit.agreement.estimate import Estimate
from judgekit.data.design import Design
from judgekit.data.judge import Judge, digest
from judgekit.errors import InputError
from judgekit.formats.files import check_writable, write_text
from judgekit.formats.gold_folder import read_card
from judgekit.formats.judge_file import read_judge
from judgekit.formats.read import Source, read_pieces
from judgekit.formats.verdicts import parse_line, verdict_line
from judgekit.intake.items import Spool, spool_items
from judgekit.judge.outcome import Outcome, panel_verdict, verdict
from judgekit.judge.runner import Runner
from judgekit.report.blocks import Block, Note, Table, Title
from judgekit.workflows.inputs import locate
from judgekit.workflows.judges import RubricSource, Running, RunOptions, from_models
from judgekit.workflows.options import Names, Settings, several
from judgekit.workflows.preview import preview
from judgekit.workflows.result import FORMAT, Result, plain
from judgekit.workflows.tally import Tally, spent
from judgekit.workflows.telling.phrases import cell, percent, plural


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class Judged(Result):
    output: Path
    #: For each judge; the last is the one whose verdicts were written.
    tallies: Mapping[str, Tally]
    self_agreement: Mapping[str, Estimate]
    runner: Runner
    max_failed: float
    notes: Sequence[str]

    @property
    def _written(self) -> Tally:
        return list(self.tallies.values())[-1]

    @property
    def broken(self) -> bool:
        failed = self._written.failures.total() / self._written.items
        return bool(self.runner.usage.unasked) or failed > self.max_failed

    @property
    def next_step(self) -> str:
        if self._written.failures:
            return "run this again to retry just the failures; --show-text shows unread replies"
        return f"see if it can be trusted with: judgekit agree LABELS --judge {self.output}"

    def to_dict(self, *, show_text: bool = False) -> dict[str, Any]:
        usage, judges = self.runner.usage, {}
        for name, tally in self.tallies.items():
            judges[name] = {
                "labels": {level: tally.labels[level] for level in tally.scale.levels},
                "failed": tally.failures.total(),
                "failures": tally.failures,
                "model_versions": list(tally.versions),
                "self_agreement": self.self_agreement.get(name),
                "problems": tally.problems(name, show_text=show_text),
            }
        cost = self.runner.limits.cost(usage.input_tokens, usage.output_tokens)
        found = {
            "format": FORMAT,
            "output": str(self.output),
            "items": self._written.items,
            "broken": self.broken,
        }
        return plain(
            found | {"judges": judges, "usage": asdict(usage) | {"cost": cost}, "notes": self.notes}
        )

    def blocks(self, *, show_text: bool) -> list[Block]:
        tally, name = self._written, list(self.tallies)[-1]
        failed, judged = tally.failures.total(), tally.labels.total()
        rows = [
            [level, f"{count:,}", percent(count / judged) if judged else "undefined"]
            + [f"{percent(count / tally.items)} to {percent((count + failed) / tally.items)}"]
            * bool(failed)
            for level in tally.scale.levels
            for count in [tally.labels[level]]
        ]
        header = [
            "label",
            "items",
            f"of the {judged:,} judged",
            *[f"of all {tally.items:,}, at worst and best"] * bool(failed),
        ]
        blocks: list[Block] = [
            Title(
                f"Wrote {self.output}",
                f"{plural(tally.items, 'item')} by {name}, {failed:,} failed",
            ),
            Table(
                "", header, rows, "These are the judge's own counts, uncorrected for its errors."
            ),
        ]
        blocks += [
            Note(f"Self-agreement of {name}: {cell(found, 'share')} of pairs of repeats.")
            for name, found in self.self_agreement.items()
        ]
        for name, tally in self.tallies.items():
            blocks += [Note(text, "warning") for text in tally.problems(name, show_text=show_text)]
        return [
            *blocks,
            Note(" ".join([spent(self.runner.usage, self.runner.limits), *self.notes]), "aside"),
        ]


def judge_items(
    items: Source,
    *,
    output: str | os.PathLike[str] | None = None,
    rubric: RubricSource = None,
    models: str | Sequence[str] = (),
    judges: str | os.PathLike[str] | Judge | Sequence[str | os.PathLike[str] | Judge] = (),
    item: Names = None,
    cluster: str | None = None,
    dry_run: bool = False,
    show_text: bool = False,
    max_failed: float | None = None,
    confidence: float | None = None,
    seed: int | None = None,
    **options: Unpack[RunOptions],
) -> Result:
    """Write a verdict for each item to ``output``. Several judges vote as a panel.

    The keywords are the flags of ``judgekit judge``. Raises `InputError` for unusable input, and
    `JudgeError` if a judge cannot be run; whatever was judged by then stays in the cache.
    """
    shared: Any = {
        "item": item,
        "cluster": cluster,
        "max_failed": max_failed,
        "confidence": confidence,
        "seed": seed,
    }
    settings, running, default = Settings.of(shared), Running.of(options), None
    if not isinstance(items, pd.DataFrame) and (folder := locate(items)).is_dir():
        default, items = read_card(folder).rubric, folder / "items.jsonl"
    named = _name(from_models(models, rubric, default), several(judges))
    panel = {name: running.applied(judge) for name, judge in named.items()}
    path = _check_output(output, items, dry_run=dry_run)
    runner = Runner(running.limits, digest(["judge", os.path.realpath(path)]))
    for judge in panel.values():
        if judge.is_baseline and judge.thresholds is None:
            raise InputError(
                f"{judge.model} gives only a score, and needs a threshold to give a verdict",
                "Fit one with judgekit calibrate --save JUDGE.toml, and pass --judge JUDGE.toml",
            )
        if not dry_run:
            runner.check(judge)

    slots = {column: slot for judge in panel.values() for slot, column in judge.columns.items()}
    with spool_items(
        read_pieces(items), slots, item=settings.reading.item, cluster=cluster
    ) as spool:
        if dry_run:
            return preview(runner, {name: (j, spool.slots(j.columns)) for name, j in panel.items()})
        tallies = _run(runner, panel, spool, path, show_text=show_text)
        runner.close()
        repeated = {name: tally for name, tally in tallies.items() if tally.repeats}
        design = Design(spool.size, np.array(spool.clusters()) if cluster and repeated else None)
    precision = settings.precision
    found = {
        n: t.self_agreement(design, confidence=precision.confidence, seed=precision.seed)
        for n, t in repeated.items()
    }
    unclustered = ["The interval takes the items as independent; pass --cluster if they are not."]
    return Judged(
        output=path,
        tallies=tallies,
        self_agreement={name: estimate for name, estimate in found.items() if estimate},
        runner=runner,
        max_failed=settings.criteria.max_failed,
        notes=spool.notes + unclustered * bool(repeated and not cluster),
    )


def _name(judges: list[Judge], files: Sequence[str | os.PathLike[str] | Judge]) -> dict[str, Judge]:
    named = [(judge.model, judge) for judge in judges]
    named += [
        (j.model, j) if isinstance(j, Judge) else (Path(j).stem, read_judge(j)) for j in files
    ]
    if not named:
        raise InputError(
            "there is no judge to run", "Pass --rubric and --model, or --judge FILE.toml"
        )
    if len(dict(named)) < len(named):
        raise InputError(
            "two judges have one name", "Rename one; to ask a model twice, use --repeats"
        )
    if len({judge.rubric.scale for _, judge in named}) > 1:
        raise InputError("the judges of a panel have different scales", "Give them the same levels")
    return dict(named)


def _check_output(output: str | os.PathLike[str] | None, items: Source, *, dry_run: bool) -> Path:
    if output is None and not dry_run:
        raise InputError("there is nowhere to write the verdicts", "Pass -o FILE.jsonl")
    path = Path(output or "verdicts.jsonl")
    if not isinstance(items, pd.DataFrame) and os.path.realpath(path) == os.path.realpath(items):
        raise InputError("the verdicts would overwrite the items", "Name another file", where=path)
    if not dry_run:
        check_writable(path)
    return path


def _run(
    runner: Runner, panel: Mapping[str, Judge], spool: Spool, path: Path, *, show_text: bool
) -> dict[str, Tally]:
    """Rows go to nameless files first, so that the output appears whole or not at all."""
    scale = next(iter(panel.values())).rubric.scale
    tallies = {name: Tally(scale) for name in panel}
    with ExitStack() as stack:
        rows: dict[str, IO[str]] = {}
        for name, judge in panel.items():
            rows[name] = stack.enter_context(TemporaryFile("w+", encoding="utf-8"))
            _run_one(runner, judge, spool, rows[name], tallies[name], show_text=show_text)
            rows[name].seek(0)

        def votes() -> Iterator[str]:
            tallies["panel"] = Tally(scale)
            for lines in zip(*rows.values(), strict=True):
                voted = panel_verdict(scale, dict(zip(rows, map(parse_line, lines), strict=True)))
                tallies["panel"].add(voted)
                yield verdict_line(voted, show_text=show_text)

        write_text(path, votes() if len(rows) > 1 else next(iter(rows.values())))
    return tallies


def _run_one(
    runner: Runner, judge: Judge, spool: Spool, rows: IO[str], tally: Tally, *, show_text: bool
) -> None:
    ids = spool.ids()

    def emit(outcome: Outcome) -> None:
        found = verdict(judge, next(ids), outcome)
        tally.add(found)
        rows.write(verdict_line(found, show_text=show_text))

    runner.run(judge, spool.slots(judge.columns), emit)
