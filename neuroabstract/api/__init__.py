"""What users call. The public names are those that `neuroabstract` itself exports."""
