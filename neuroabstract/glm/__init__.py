"""From time series to one pattern per event."""
