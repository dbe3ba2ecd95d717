"""Statistics on arrays: no files, no network, no printing.

A `Panel` holds who gave which label to which item, and a `Study` makes panels from a gold set. A
`Statistic` is a function of weighted means of per-item terms; `coefficients`, `correlation`,
`rates` and `scores` define them. Three methods give intervals that respect the sampling design:

- `bootstrap`, for any statistic of a panel;
- `paired`, for a candidate judge against a baseline;
- `ppi`, for a rate or mean over a pool of which people labelled only a part.

`means` applies them to the scores of several systems. `design_effect` is their allowance for
clusters and weights, and `selection` tests whether a sample was drawn by verdict. `decisions` and
`sequential` turn intervals into outcomes, and `power` says how many labels those take.
docs/reference/methods.md describes the methods and their simulated coverage.
"""
