"""The parts of ``estimate``: reading a pool, its groups' figures, and the report."""
