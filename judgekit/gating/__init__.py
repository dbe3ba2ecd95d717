"""Whether a changed judge may replace the one in use: `gate`, and the policy that CI runs.

A gate goes through these modules in order:

- `comparison` loads the data and gets both judges' verdicts on it.
- `pair` estimates how those verdicts differ, and `pool` adds what unlabelled items show.
- `checks` holds the rule: what is tested, against which limits, and what the outcomes add up to.
- `next_round` works out what would settle an inconclusive gate.
- `result` holds the outcome and its JSON, with `figures` and `changes` as its evidence.
- `reasons` and `report` put the result into words.

The other modules build on those steps:

- `criteria` takes them for each criterion, and combines the outcomes.
- `policy` takes them as a `policy_file` says, from the verdicts that `history` keeps.
  `policy_start` writes a new policy, and `recheck` tests whether its judge's model has changed.
- `probes` runs any probes that are required of the candidate.
- `queue` takes them at each look at a queue of labels. `asking` gets such labels from a function,
  and keeps them in `answers`.
"""
