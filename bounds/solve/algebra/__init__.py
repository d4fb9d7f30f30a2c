"""Piecewise polynomials over integer terms: their sums, their normal form and their maxima. No solver is loaded."""
