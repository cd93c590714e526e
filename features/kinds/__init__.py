"""The feature kinds. Importing a module registers its kinds."""

from features.kinds import calendar, category, estimate, group, lookup, number, recent

__all__ = ["calendar", "category", "estimate", "group", "lookup", "number", "recent"]
