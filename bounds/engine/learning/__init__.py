"""Invariants that are learned from runs and from the solver's counterexamples. None is trusted until it is proved."""
