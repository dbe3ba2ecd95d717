"""Parse, call one workflow, print. Workflows are imported late, so that ``--help`` is instant."""
