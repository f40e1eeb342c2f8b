"""The definitions of the built-in region sets, as data."""
