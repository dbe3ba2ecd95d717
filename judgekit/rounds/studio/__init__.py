"""The Label Studio that `judgekit studio` installs and runs."""
