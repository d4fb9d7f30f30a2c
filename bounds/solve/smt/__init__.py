"""Proofs and counterexamples by z3."""
