"""The parts of ``plan``: what is wanted, what is known, and how the answer is told."""
