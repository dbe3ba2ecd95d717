"""One run of judges over a gold set, for all its criteria, and the files that the run writes.

The criteria share a `Session`, so a judge that answers them all at once is called once an item.
"""

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from judgekit.calibration.judging import JudgedGold, Judging
from judgekit.calibration.options import AgreeOptions, CalibrateOptions
from judgekit.data.judge import Fitted, Judge
from judgekit.data.ratings import Verdict
from judgekit.dataset.criteria import naming_criterion
from judgekit.dataset.files import DataFiles
from judgekit.errors import InputError
from judgekit.formats.judge_file import write_judge
from judgekit.formats.paths import file_stem
from judgekit.formats.verdicts import write_verdicts
from judgekit.judge.dry_run import Preview
from judgekit.judge.session import Session
from judgekit.judge.sources import JudgeSource, by_question, runnable


class CalibrationRun:
    """A `Judging` for each criterion. With one question, the only criterion is named "".

    Creating it raises any error in the data or the options, before a call is spent.
    """

    def __init__(
        self, files: DataFiles, sources: Sequence[JudgeSource], options: AgreeOptions
    ) -> None:
        paths = [os.path.realpath(table.path) for table in files.tables]
        self._session = Session(options.limits, "calibrate", paths)
        own = options if isinstance(options, CalibrateOptions) else None
        self._save, self._folder = (own.save, own.verdicts) if own else (None, None)
        self._panel, fit = bool(own and own.panel), bool(own and own.fit_threshold)
        self._whole = runnable(sources)
        parts = by_question(files, sources)
        self._judges = {criterion: runnable(part[1]) for criterion, part in parts.items()}
        for name, whole in self._whole.items() if self._save and fit and "" not in parts else ():
            if whole.rubric.is_open and not whole.criteria:
                raise InputError(
                    f"{name} has no rubric, which a file needs to hold each criterion's thresholds",
                    "Pass one with --rubric, or leave out --save",
                )
        ordered = [
            criterion
            for criterion, judges in self._judges.items()
            if all(judge.rubric.scale.kind != "nominal" for judge in judges.values())
        ]
        self._judgings = {}
        for criterion, part in parts.items():
            # A nominal criterion has no threshold, which is an error only if none has one.
            fits = fit and (criterion in ordered or not ordered)
            with naming_criterion(criterion):
                self._judgings[criterion] = Judging(
                    *part, options, self._session, fit=fits, saving=self._save is not None
                )
        # A judge's first file has ``transcript``. That is set before the run, so that the report
        # and the file have one fingerprint.
        for name, whole in self._whole.items() if self._save and options.choice.models else ():
            if all(judging.reads_plain_text(name) for judging in self._judgings.values()):
                self._whole[name] = replace(whole, transcript=True)
                for judging in self._judgings.values():
                    judging.use_transcript(name)

    def preview(self) -> Preview:
        """Say what the run would send and spend, without making a call."""
        for name in self._whole:
            asked_together: dict[str, dict[str, str]] = {}
            for criterion, judging in self._judgings.items():
                judge, items = self._judges[criterion][name], judging.items_for(name)
                if judge.part_of:
                    asked_together |= items
                else:
                    self._session.forecast(name, judge, items.values())
            if asked_together:
                self._session.forecast(name, judge, asked_together.values())
        return self._session.preview()

    def run(self) -> dict[str, JudgedGold]:
        """Run the judges on each criterion, and write the files that were asked for."""
        self._session.check(*(j for judges in self._judges.values() for j in judges.values()))
        judged = {}
        for criterion, judging in self._judgings.items():
            with naming_criterion(criterion):
                judged[criterion] = judging.run(panel=self._panel)
        if self._save:
            ((name, whole),) = self._whole.items()
            fitted = {criterion: each.judges[name] for criterion, each in judged.items()}
            write_judge(self._save, _joined(whole, fitted))
            for criterion, each in judged.items():
                notes = [*each.dataset.notes, f"Saved the judge to {self._save}."]
                judged[criterion] = replace(each, dataset=replace(each.dataset, notes=notes))
        if self._folder:
            rows = defaultdict[str, list[Verdict]](list)
            for criterion, each in judged.items():
                for name, verdicts in each.verdicts.items():
                    rows[name] += [
                        v._replace(criterion=criterion or None) for v in verdicts.values()
                    ]
            for name, lines in rows.items():
                write_verdicts(self._folder / f"{file_stem(name)}.jsonl", lines)
        self._session.close()
        self._session.log_spending()
        return judged


def _joined(whole: Judge, fitted: Mapping[str, Judge]) -> Judge:
    """Return the judge of all the criteria, with the thresholds that were fitted for each."""
    if not whole.criteria:
        only = next(iter(fitted.values()))
        return whole if only.part_of else only  # A function takes its criteria from the labels.
    thresholds = {j.rubric.name: j.thresholds for j in fitted.values() if j.thresholds}
    judge = replace(whole, criterion_thresholds={**whole.criterion_thresholds, **thresholds})
    if not (fits := [each.fitted for each in (whole, *fitted.values()) if each.fitted]):
        return judge
    people = tuple(sorted({person for fit in fits for person in fit.people}))
    return replace(judge, fitted=Fitted(column=fits[-1].column, people=people))
