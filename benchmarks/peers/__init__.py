"""What the peers run, each in its own environment. Nothing here imports the product."""
