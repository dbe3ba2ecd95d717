"""A judge's rate or mean, corrected by human labels. docs/estimating.md explains the method."""
