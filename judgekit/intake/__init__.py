"""From tables as people keep them to a `Gold`. The way in is `load`.

Whatever is inferred on the way is said in a note, and whatever is ambiguous is refused.
"""
