"""What the rows of a shop's export stand for: lines of orders, photos of one item, or deals that fell through."""
