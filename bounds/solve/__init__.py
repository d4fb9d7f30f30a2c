"""Prove, maximise, project and sum over terms, within a budget. The only home of isl, z3 and sympy."""
