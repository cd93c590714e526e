"""File formats: from a path to a table of cells as they were typed, and back."""
