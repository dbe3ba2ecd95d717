"""From tables as people keep them to a `Dataset`. A note says whatever was inferred on the way.

Start at `files.open_data` and `load.load_dataset`, which take these steps in order.

1. Find the tables
    `files` opens them. `workbooks` chooses sheets, and `stray_rows` drops headers, totals and
    rejected work, with the help of `summary_rows`, `table_rows` and `column_scale`.
2. Divide several criteria, so that the later steps see one question
    `criteria`, with `criteria_columns`, `label_sets` and `export_criteria` for other shapes.
3. Reshape unusual tables
    `raters_in_rows`, `count_tables`, `radio_buttons`, and for other tools' exports `exports`,
    `export_questions` and `predictions`.
4. Identify the items
    `layout` and `infer_long` find the key, and `join` and `item_ids` match it across tables.
5. Identify the raters
    `infer_columns` and `per_person` find them, and `rater_names` shortens email addresses.
    `infer_roles` tells people from judges. `screening`, `suspects` and `roles` check its guesses.
6. Code the labels
    `labels` cleans them, with `spellings` and `error_codes`. `infer_scale` and `coding` put them on
    one scale, `score_columns` reads bare scores, and `overlap` checks that the raters meet.
7. Decide how the sample was drawn
    `design`, once `systems` has found each item's system and the prompts that systems share.

`heuristics` has the word lists that all the steps share. The remaining modules are about gold sets:
`label_history`, `corrections`, `queue`, `other_judges`, `split` and `methods`.
"""
