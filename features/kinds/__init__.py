"""The feature kinds. Importing a module registers its kinds."""
