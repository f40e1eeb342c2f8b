"""Permutation schemes and family-wise error control."""
