"""``gate --recheck``: whether the model behind the accepted judge's name has changed.

The judge is asked afresh, and again for as long as that might show a change, since only fresh runs
show its noise. `judgekit.agreement.drift` has the test. A recheck that is interrupted resumes if it
is run again within six hours.
"""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import date, datetime
from pathlib import Path

import numpy as np
import pandas as pd

from judgekit.agreement.drift import MOST_RUNS, drift_test
from judgekit.data.judge import Judge
from judgekit.data.ratings import ANSWERED, Verdict
from judgekit.errors import InputError
from judgekit.formats.paths import home
from judgekit.formats.provenance import remark
from judgekit.gating.comparison import Question, compare, run_judges
from judgekit.gating.criteria import combine
from judgekit.gating.history import Recording
from judgekit.gating.options import GateCommandOptions
from judgekit.gating.policy import PolicyRun, gate_command
from judgekit.gating.recheck_result import Drift, Recheck
from judgekit.gating.result import Gate, PolicyStatus
from judgekit.judge.backends import registry
from judgekit.judge.cache_store import SCRATCH_PREFIX
from judgekit.judge.outcome import split_versions
from judgekit.judge.session import Session
from judgekit.judge.tally import VerdictCounts

#: One run's verdicts on a question, by the position of their items.
Run = Mapping[int, Verdict]

#: An interrupted recheck resumes for so many seconds. After that its verdicts are not fresh.
_RESUMES_FOR = 6 * 3600


def recheck(flags: GateCommandOptions) -> Recheck:
    """Ask a policy's accepted judge afresh, and compare it with its record.

    With ``accept``, the first fresh run then takes the record's place, unless it is a change that
    does not pass the policy's gate.
    """
    if flags.record or flags.candidate is not None or flags.limits.offline:
        raise InputError(
            "--recheck calls the accepted judge, and no other",
            "Leave out --record, --candidate and --offline",
        )
    policy = PolicyRun(flags, recording=False, rechecking=True)
    for option in ("criteria", "split") if flags.accept else ():
        policy.refuse_overriding(option)
    recordings, entry = policy.baseline_recordings(), policy.history.accepted[-1]
    runs, drifts = _ask_afresh(policy, recordings)
    gate = None
    if any(drift.has_changed for drift in drifts.values()):
        questions = {
            name: _against_record(question, recordings[name].verdicts, runs[name][0])
            for name, question in policy.questions.items()
        }
        gate = combine({n: Gate.of(each, policy.data) for n, each in compare(questions).items()})
    result = Recheck(
        judge=entry.name,
        model=next(iter(recordings.values())).judge.model,
        drifts=drifts,
        gate=gate,
        decided_under=policy.options,
        policy=PolicyStatus(file=policy.path, tried=0, recorded_on=entry.recorded_on),
        accept_command=gate_command(policy.path, "--recheck", "--accept"),
    )
    if not flags.accept or result.broken or (gate and gate.exit_status and not flags.force):
        return result
    for name, recording in recordings.items():
        # It stays the accepted judge's record, at whichever address that was asked.
        own = recording.judge.fingerprint
        recording.verdicts = {at: v._replace(fingerprint=own) for at, v in runs[name][0].items()}
        recording.write()
    decision = policy.for_history(gate.decision) if gate else entry.decision
    renewed = entry.model_copy(update={"recorded_on": date.today(), "decision": decision})
    policy.history.accepted.append(renewed)
    policy.folder.write_history(policy.history)
    assert result.policy is not None
    return replace(result, policy=replace(result.policy, accepted=True))


def _ask_afresh(
    policy: PolicyRun, recordings: Mapping[str, Recording]
) -> tuple[dict[str, list[Run]], dict[str, Drift]]:
    """Return each question's fresh runs, and what they show."""
    options, entry = policy.options, policy.history.accepted[-1]
    work = []
    for recording in recordings.values():
        in_split = recording.dataset.in_split(options.table.split)
        if not (positions := [at for at in sorted(recording.verdicts) if in_split[at]]):
            remedy = f"Run {gate_command(policy.path, '--record')}"
            raise InputError("the baseline has no verdicts to compare", remedy, where=policy.path)
        judge = _at_its_address(recording, options.settings.changes.get("base_url"))
        work.append((recording.dataset, judge, positions))

    session = Session(options.limits, "recheck", entry.key)
    runs: dict[str, list[Run]] = {name: [] for name in recordings}
    with _scratch_caches(session) as caches:
        for session.runner.cache_file in caches:
            for name, run in zip(runs, run_judges(work, options.limits, session), strict=True):
                runs[name].append(run)
            drifts = {
                name: _drift(policy.questions[name], recordings[name], runs[name], session)
                for name in runs
            }
            deciding = [drift for drift in drifts.values() if not drift.is_advisory]
            is_settled = any(drift.has_changed or drift.is_broken for drift in deciding)
            if is_settled or not any(drift.test.is_promising for drift in deciding):
                break
    session.log_spending()
    return runs, drifts


def _at_its_address(recording: Recording, flag: str | None) -> Judge:
    """Return the judge at the address that a flag or the environment gives, or else its own."""
    judge = recording.judge
    from_outside = registry.with_address(replace(judge, base_url=None)).base_url
    is_open = recording.entry.address_given or not judge.base_url
    address = flag or (from_outside if is_open else None) or judge.base_url
    if address != judge.base_url:
        remark("It was asked at another address than the one that its record came from.")
    return replace(judge, base_url=address)


@contextmanager
def _scratch_caches(session: Session) -> Iterator[Iterator[Path]]:
    """Yield an empty cache for each fresh run. They outlast only a recheck that is cut short."""
    prefix = f"{SCRATCH_PREFIX}{session.runner.name[:16]}-"

    def remove() -> None:
        for path in list(home().glob(f"{prefix}*")):
            path.unlink(missing_ok=True)

    if times := [path.stat().st_mtime for path in home().glob(f"{prefix}*.sqlite")]:
        if time.time() - min(times) >= _RESUMES_FOR:
            remove()
        else:
            when = f"{datetime.fromtimestamp(min(times)):%Y-%m-%d %H:%M}"
            remark(f"It resumed a recheck that was cut short, with verdicts from about {when}.")
    yield (home() / f"{prefix}{number}.sqlite" for number in range(MOST_RUNS))
    if not session.usage.unasked:
        remove()


def _drift(
    question: Question, recording: Recording, runs: Sequence[Run], session: Session
) -> Drift:
    """Test the items that every run answered. Those with the same text share a call, and a row."""
    every, digests = [recording.verdicts, *runs], recording.digests
    assert digests is not None
    answered = [at for at in runs[0] if all(run[at].status in ANSWERED for run in every)]
    rows = list({digests[at]: at for at in answered}.values())
    labels = [str(run[at].label) for at in rows for run in every]
    codes = pd.factorize(np.array(labels, dtype=object))[0].reshape(len(rows), len(every))
    asked = [at for at in runs[0] if recording.verdicts[at].status in ANSWERED]
    failed = max(sum(run[at].status not in ANSWERED for at in asked) for run in runs)
    test, max_failed = drift_test(codes), question.options.acceptance.max_failed
    return Drift(
        test=test,
        has_changed=test.shows_change(question.family_size),
        is_advisory=question.is_advisory,
        items=len(rows),
        flipped=[runs[0][at].item for at in rows if every[0][at].label != runs[0][at].label],
        noise=int(np.count_nonzero(codes[:, 1] != codes[:, 2])) if runs[1:] else None,
        failed=failed,
        is_broken=not rows or session.is_broken(failed / len(asked), max_failed),
        problems=VerdictCounts.of(recording.judge.rubric.scale, runs[-1].values()).problems(
            "The fresh run"
        ),
        recorded_versions=recording.versions,
        fresh_versions=split_versions(v.model_version for run in runs for v in run.values()),
    )


def _against_record(question: Question, recorded: Run, fresh: Run) -> Question:
    baseline, candidate = question.sides
    sides = [
        replace(baseline.with_verdicts(recorded), name="its record"),
        replace(candidate.with_verdicts(fresh), name="its fresh run"),
    ]
    return replace(question, sides=sides)
