"""Gold sets, and the ``gold`` commands, whose functions are in `api`.

`gold_set` opens one as it stands. A round's labels, or those that `importing` reads, are added by
`update`, and `editing` makes any other change. Both write through `version`.
"""
