"""A spec from a file of sales, with no help from the user."""
