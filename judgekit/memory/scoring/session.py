"""A `Session` for an instrument, which has several questions and may have a model write."""

import os
from collections.abc import Sequence
from dataclasses import replace

from judgekit.data.judge import Judge, digest
from judgekit.errors import InputError, choose_from, quote
from judgekit.formats.writing import check_writable
from judgekit.judge.backends import registry
from judgekit.judge.dry_run import Preview
from judgekit.judge.outcome import Outcome, verdict
from judgekit.judge.prompt import Schema
from judgekit.judge.session import Session
from judgekit.judge.sources import configured
from judgekit.judge.tally import VerdictCounts
from judgekit.memory.options import InstrumentOptions, ScorerOptions
from judgekit.memory.scoring.corrections import Corrections
from judgekit.memory.scoring.gold import open_gold
from judgekit.memory.scoring.questions import Answers, Question, Row, answer_files, resolve_judges
from judgekit.memory.scoring.result import ModelSummary, RunSummary

_NOT_ASKED = Outcome("error", problem="this is a dry run")


class InstrumentSession:
    """Puts each of an instrument's questions to its own judge, and keeps the answers.

    Making one checks whatever would stop a judge, before any call is spent. It ends with `finish`,
    or with `preview` in a dry run, where every verdict and text comes back failed.
    """

    def __init__(
        self, command: str, questions: Sequence[Question], options: InstrumentOptions
    ) -> None:
        if not (options.model or options.judges):
            raise InputError("there is no judge to run", "Pass --model, or --judge FILE.toml")
        self._options, self._questions, folder = options, questions, options.output
        #: By question. One that no judge was given for is not among them.
        self.judges = resolve_judges(questions, options)
        self._session = Session(options.limits, command, folder and os.path.realpath(folder))
        self._answers: dict[str, Answers] = {}
        self._writers: dict[str, ModelSummary] = {}
        sources = options.gold if isinstance(options, ScorerOptions) else ()
        gold_sets = [open_gold(source, self.judges) for source in sources]
        self.corrections = Corrections(gold_sets, self.judges, self._answers, options.intervals)
        for question, judge in self.judges.items():
            for path in answer_files(folder, question) if folder else ():
                check_writable(path)
            self._session.check_gives_verdicts(judge)

    def ask(self, question: str, rows: Sequence[Row]) -> Answers:
        """Have the question's judge answer these rows. It may be asked again, of other ids."""
        judge = self.judges[question]
        for slot, column in judge.columns.items():
            if rows and column not in rows[0]:
                raise InputError(
                    f"there is no {quote(column)} for the slot {slot} of {question}",
                    f"Pass --map {question}.{slot}=COLUMN. {choose_from(column, rows[0])}",
                )
        if gold_set := self.corrections.gold_sets.get(question):
            gold_set.check_text(judge, rows)
        items = [{slot: row[column] for slot, column in judge.columns.items()} for row in rows]
        outcomes = [_NOT_ASKED] * len(items)
        if items and self._options.limits.dry_run:
            self._session.forecast(question, judge, items)
        elif items:
            outcomes = self._session.outcomes(judge, items)
        verdicts = [verdict(judge, r["item"], o) for r, o in zip(rows, outcomes, strict=True)]
        so_far = self._answers.setdefault(question, Answers(judge))
        so_far.rows.extend(rows)
        so_far.verdicts.extend(verdicts)
        return Answers(judge, list(rows), verdicts)

    def resolve_writer(self, model: str | None = None, base_url: str | None = None) -> Judge:
        """Return a model for `generate`, checked. By default it is the judges' own."""
        default = self._options.model
        if not (model := model or default):
            raise InputError("there is no model to write with", "Add --model")
        if registry.runs_here(model):
            raise InputError(
                f"{model} is only scored, and cannot write",
                "Serve a model with llama.cpp or Ollama, and use openai/NAME with --base-url",
            )
        settings = replace(self._options.settings, map={})
        if default and registry.provider(model) != registry.provider(default):
            settings = replace(settings, base_url=None, params={})
        settings = replace(settings, base_url=base_url or settings.base_url)
        # A `Judge` must have a rubric, though no prompt of a writer shows it.
        writer = configured(Judge(rubric=self._questions[0].read_rubric(), model=model), settings)
        writer = replace(writer, explain=False, repeats=1, label_only=False)
        self._session.check_gives_verdicts(writer)
        return writer

    def generate(
        self,
        task: str,
        writer: Judge,
        prompts: Sequence[tuple[str, str]],
        *,
        system: str,
        schema: Schema | None = None,
    ) -> list[Outcome]:
        """Have a model answer each pair of id and prompt. Its text is the outcome's ``reason``."""
        if not prompts:
            return []
        items = [{"system": system, "prompt": prompt} for _, prompt in prompts]
        if self._options.limits.dry_run:
            self._session.forecast_completions(task, writer, items, schema)
            return [_NOT_ASKED] * len(items)
        outcomes = self._session.completions(writer, items, schema)
        fingerprint = digest([task, writer.model, writer.settings])[:16]
        summary = ModelSummary(writer.model, fingerprint, VerdictCounts(writer.rubric.scale))
        counts = self._writers.setdefault(task, summary).counts
        for (item, _), outcome in zip(prompts, outcomes, strict=True):
            label = "written" if outcome.status == "ok" else None
            counts.add(verdict(writer, item, outcome._replace(label=label)))
        return outcomes

    @property
    def broken(self) -> bool:
        """Whether any one model failed more than ``--max-failed``, or calls were never made."""
        models = [*self._writers.values(), *self._judge_summaries().values()]
        worst = max((model.failed_share for model in models), default=0)
        return self._session.is_broken(worst, self._options.acceptance.max_failed)

    def preview(self) -> Preview:
        """Return the result of a dry run."""
        return self._session.preview("Calls that depend on a model's replies are not counted.")

    def finish(self) -> RunSummary:
        """Write each question's items and verdicts, if there is a folder, and end the run."""
        options, judges = self._options, self._judge_summaries()
        folder, show_text = options.output, options.display.show_text
        if folder:
            for question in judges:
                self._answers[question].write(*answer_files(folder, question), show_text=show_text)
        self._session.close()
        return RunSummary(
            judges=judges,
            writers=self._writers,
            corrections=self.corrections,
            usage=self._session.usage_dict(),
            spending=self._session.spending(),
            broken=self.broken,
            intervals=options.intervals,
            folder=folder,
            show_text=show_text,
        )

    def _judge_summaries(self) -> dict[str, ModelSummary]:
        return {name: ModelSummary.of(each) for name, each in self._answers.items() if each.rows}
