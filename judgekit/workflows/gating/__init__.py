"""The parts of ``gate``: its evidence, rules, words, and the policy that CI runs."""
