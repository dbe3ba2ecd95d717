"""Files in and out. Every table comes in through `read.read`, and is a `table.Table` of text.

General formats, one module each
    `csv`, `json`, `xlsx`, `parquet`, `dataframe` and `qrels`. `grid` finds a header among cells.
Other tools' files
    `label_studio`, `mlflow`, `phoenix`, `deepeval`, `mturk` and `prodigy` attach an `export` to a
    table. `inspect` and `promptfoo` give a table of verdicts, through `eval_log`.
judgekit's own files
    `rubric_file`, `judge_file`, `verdicts`, `gold_set` and `pool`. `toml` checks a file's schema,
    and `gold_checks` finds damage in a gold set.
The user's Python code, as a judge
    `python_code` imports and fingerprints it, with `python_state` and `python_imports`.
    `code_record` stores that fingerprint.
Bytes and the disk
    `opening` (files, pipes and standard input), `text`, `limits`, `provenance`, `writing` (one file
    atomically), `folder` (several together) and `paths`.

To add a format, write one module with a function that recognises a file and another that returns
its `Table`, and add one entry to `BINARY_FORMATS` or `TEXT_FORMATS` in `read`. `qrels` is the
shortest example.
"""
