"""The steps of an annotation round, and the gold sets that it leads to."""
