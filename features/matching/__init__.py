"""From an item as someone wrote it to the labels and numbers that the sales have. It comes before every feature."""
