"""The nouns: Scale, Rubric, Judge, Ratings and Gold. Frozen values with no I/O."""
