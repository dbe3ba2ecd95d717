"""Statistics on arrays, with no files, network or printing.

A `Panel` holds who gave which label to which item, and a `Study` makes panels from a gold set. A
`Statistic` is a function of weighted means of per-item terms; `coefficients`, `correlation`,
`rates` and `scores` define them. Four methods give intervals that respect the sampling design:

- `bootstrap`, for any statistic of a panel;
- `paired`, for a candidate judge against a baseline;
- `pooled`, for the same comparison when both judges have also run on unlabelled items;
- `ppi`, for a rate or mean over a pool of which people labelled only a part.

Several systems are scored by `systems` and `bradley_terry`, compared by `gaps` with the covariances
of `jackknife`, and put in order by `ranking`. `means` builds on these for the memory scorers.

`design_effect` is the shared allowance for clusters and weights, and `selection` tests whether a
sample was drawn by verdict. `decisions` and `sequential` turn intervals into outcomes, and `power`
says how many labels those take. docs/reference/methods.md explains the methods, and accuracy.md
beside it their error rates.
"""
