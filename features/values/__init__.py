"""Values as people write them, parsed by one set of rules for files and for HTTP."""

from features.values.parsers import parser, shown
from features.values.reader import ItemReader
from features.values.sales import NewSale, stored_items

__all__ = ["ItemReader", "NewSale", "parser", "shown", "stored_items"]
