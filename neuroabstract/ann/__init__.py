"""Neural networks. Only this layer uses torch."""
