"""Statistics on arrays: no files, no network, no printing.

A `Panel` holds who gave which label to which item. A `Statistic` is a function of weighted means
of per-item terms. A `Sampler` turns the two into an `Estimate` whose interval respects the design.
"""
