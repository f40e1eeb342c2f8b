"""Measures on arrays. Nothing here reads files, draws or knows a task."""
