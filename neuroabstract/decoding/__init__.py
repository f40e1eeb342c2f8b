"""Folds, pseudo-trials and classifiers: what needs single observations."""
