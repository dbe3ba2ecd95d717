"""One run of `tune`: the search, the gate that closes it, and the files that it writes."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any

from judgekit.agreement.study import ONLY_FLAGS, Study
from judgekit.calibration.analysis import groups_by
from judgekit.calibration.next_round import data_arguments
from judgekit.data.judge import Judge
from judgekit.data.option_group import options_of
from judgekit.data.options import AcceptanceOptions, IntervalOptions, TableOptions
from judgekit.dataset.files import DataFiles
from judgekit.errors import InputError, JudgeError
from judgekit.formats.judge_file import write_judge
from judgekit.formats.rubric_file import read_rubric, rubric_text
from judgekit.formats.writing import write_text
from judgekit.gating.comparison import Question, compare, load_sides
from judgekit.gating.criteria import combine
from judgekit.gating.options import GateOptions
from judgekit.gating.result import Gate, GateResult
from judgekit.judge import holdout
from judgekit.judge.backends import registry
from judgekit.judge.dry_run import reply_tokens
from judgekit.judge.progress import print_status
from judgekit.judge.prompt import estimate_tokens, prompt_builder
from judgekit.judge.retry import OutOfCalls
from judgekit.judge.run import slots_of
from judgekit.judge.session import Session
from judgekit.judge.sources import JudgeSource
from judgekit.report.result import command
from judgekit.tuning import report
from judgekit.tuning.comments import annotator_comments
from judgekit.tuning.criteria import Target, held_out
from judgekit.tuning.evaluation import MAX_EXAMPLES, Budget, Candidate, Evaluator
from judgekit.tuning.options import TuneOptions, rubric_beside
from judgekit.tuning.result import Tuned, TuningPreview
from judgekit.tuning.reuse import TrialLog
from judgekit.tuning.split import split_for_tuning


class TuningRun:
    """One tuning. Whatever would stop it is refused when it is made, before any call is spent.

    ``data`` is as the user gave it, and ``files`` is the same once opened.
    """

    def __init__(
        self, data: Sequence[Any], files: DataFiles, target: Target, options: TuneOptions
    ) -> None:
        judge, self._target = target.judge, target
        dataset, sides = load_sides(target.files, [JudgeSource.of(judge, "untuned", "")])
        self._data, self._dataset, self._judge, self._options = data, dataset, judge, options
        if not dataset.gold.ratings.having("reference"):
            raise InputError("there are no labels to tune on", "Name them with --raters")
        if dataset.gold.design.flagged_by:
            raise InputError(str(ONLY_FLAGS.reason), "Have some unflagged items labelled too")
        if by := options.table.by:
            groups_by(dataset.gold, by, "--by")
        split = split_for_tuning(dataset, judge, Study(dataset.gold, options.intervals))
        shared = options.given.keys() & options_of(GateOptions)
        gate_options = GateOptions.parse(
            {name: options.given[name] for name in shared}
            | {"split": "all" if split.is_drawn else "test"}
        )
        others, warnings = target.other_questions(files, gate_options)
        own = Question(options=gate_options, sides=sides, dataset=dataset, warnings=warnings)
        self._questions = {target.criterion: own} | others
        fitted = replace(judge, fitted=split.fitted)
        self._held_out = {name: held_out(each, fitted) for name, each in others.items()}
        self._held_out[target.criterion] = list(split.test)

        # Another seed draws another test split from the same items, so all of them count as used.
        used = range(len(split.slots)) if split.is_drawn else split.test
        ids, texts = dataset.gold.ratings.items[used], [split.slots[at] for at in used]
        self._trials = TrialLog(data, ids.tolist(), texts)
        optimiser = options.optimiser
        self._session = Session(options.limits, "tune", judge.fingerprint, optimiser, texts)
        self._session.runner.expects_failures = True
        self._evaluator = Evaluator(self._session, dataset.gold, judge, split)
        per_verdict, more = self._evaluator.calls_per_verdict, self._gate_items() - len(split.test)
        budget = Budget(optimiser, options.candidates, split, per_verdict, more)
        self._budget = budget.within(options.limits.max_calls)
        self._comments: dict[int, list[str]] = {}
        if optimiser == "gepa":
            slots = judge.columns.values()
            self._comments = annotator_comments(data, dataset, split.learning, slots)
        self._notes = report.search_notes(self._budget, options.candidates, len(self._comments))
        self._notes += holdout.examples_notes(holdout.example_items(dataset, judge))

    def _gate_items(self) -> int:
        """Count the items that the gate asks about, once for all the criteria that share a call."""
        items = [
            item
            for name, question in self._questions.items()
            for item in question.dataset.gold.ratings.items[self._held_out[name]]
        ]
        return len(set(items) if self._judge.part_of else items)

    def preview(self) -> TuningPreview:
        """Return the most that the search and its gate would spend. No call is made."""
        judge, budget, split = self._judge, self._budget, self._budget.split
        items = [split.slots[at] for at in split.scoring]
        examples = () if budget.optimiser == "gepa" else tuple(split.learning[:MAX_EXAMPLES])
        typical = self._evaluator.judge_of(Candidate(judge.rubric.guidance, examples))
        prompts, calls = prompt_builder(typical), budget.search_calls + budget.gate_calls
        tokens = round(calls * fmean(estimate_tokens(*prompts.render(item)) for item in items))
        cost = self._session.limits.cost(tokens, calls * reply_tokens(judge), judge.model)
        self._session.forecast(judge.model, judge, items)
        return TuningPreview(
            untuned=self._session.preview(),
            budget=budget,
            input_tokens=tokens,
            cost=None if registry.runs_here(judge.model) else cost,
            notes=[*self._notes, *self._questions[self._target.criterion].warnings],
        )

    def tune(self, proposer: Judge, output: Path) -> Tuned:
        """Search, gate the best candidate, and write it to ``output``."""
        session, evaluator = self._session, self._evaluator
        session.check(self._judge, proposer)
        session.retry_failed_calls()  # A call that was lost is not the prompt's fault.
        try:
            best = self._search(proposer)
            tuned = replace(evaluator.judge_of(best), fitted=evaluator.split.fitted)
            tuned = self._target.whole_with(tuned)
            gate = self._gate(tuned, output)
        except OutOfCalls:
            raise self._out_of_calls_error() from None
        finally:
            print_status(session.spending())
        tried = self._trials.count(None if gate.is_unchanged else tuned)
        write_text(rubric_beside(output), rubric_text(tuned.rubric))
        write_judge(output, replace(tuned, rubric=read_rubric(rubric_beside(output))))
        session.close()
        return Tuned(
            judge=tuned,
            gate=gate,
            criterion=self._target.criterion,
            untuned=self._target.whole_with(self._judge),
            output=output,
            budget=self._budget,
            dev_kappas=[evaluation.kappa for evaluation in evaluator.evaluations.values()],
            examples=[self._dataset.gold.ratings.items[at] for at in best.examples],
            tried=tried,
            notes=self._notes,
            calibrate_command=self._calibrate_command(output),
        )

    def _search(self, proposer: Judge) -> Candidate:
        from judgekit.tuning.search import search  # It loads dspy, which a dry run can do without.

        generator, seed = self._session.text_generator(proposer), self._options.intervals.seed
        with self._session.reserving(self._budget.reserved_calls):
            search(self._evaluator, self._budget, generator, self._comments, seed)
        return self._evaluator.best(self._options.acceptance.max_failed)

    def _gate(self, tuned: Judge, output: Path) -> GateResult:
        """Gate the tuned judge against the untuned one, within this run's budget of calls."""
        questions = {}
        for name, question in self._questions.items():
            candidate = JudgeSource.of(tuned.criteria.get(name, tuned), output.stem, str(output))
            sides = [question.sides[0], replace(candidate, rater="(candidate)")]
            if sides[0].fingerprint != candidate.fingerprint:
                sides = [self._judged(side, name) for side in sides]
            questions[name] = replace(question, sides=sides, family_size=len(self._questions))
        gates = {name: Gate.of(each, self._data) for name, each in compare(questions).items()}
        return combine({name: replace(g, commands=(), advice="") for name, g in gates.items()})

    def _judged(self, side: JudgeSource, criterion: str) -> JudgeSource:
        assert side.judge is not None
        dataset = self._questions[criterion].dataset
        slots = slots_of(dataset, side.judge)
        items = {at: slots[at] for at in self._held_out[criterion]}
        return side.with_verdicts(self._evaluator.run_on(dataset.gold, side.judge, items))

    def _out_of_calls_error(self) -> JudgeError:
        if self._session.limits.offline:
            return JudgeError(
                "tuning needs answers that are not in the cache", "Run it without --offline"
            )
        return JudgeError(
            "retries used up --max-calls before tuning was done, so no judge was written",
            "Run the same command to resume: what was answered is not asked again",
        )

    def _calibrate_command(self, output: Path) -> str:
        groups = TableOptions, AcceptanceOptions, IntervalOptions
        flags = self._options.as_flags(sorted(name for g in groups for name in options_of(g)))
        return command("calibrate", *data_arguments(self._data), "--judge", output, *flags)
