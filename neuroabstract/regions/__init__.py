"""Region sets: built in or from a file, and joined to the features of the data."""
