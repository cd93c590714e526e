"""Files as people save them. One reader serves `init`, `import`, `predict` and `skew`."""

from training.files.formats import READS
from training.files.items import read_items
from training.files.writing import WRITES

__all__ = ["READS", "WRITES", "read_items"]
