"""Sums over a whole run: closed forms and potentials."""
