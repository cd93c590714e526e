import numpy as np

from features.estimate.tokens import text_bytes, words
from features.groups import mix
from features.items import label_key


def test_the_hashes_that_saved_models_hold_never_change():
    tokens = np.zeros(8, np.int64)
    count = words(text_bytes(["Box papers"])[0], 1, tokens)
    assert tokens[:count].tolist() == [7391680732049431993, 7246600545507322291, 7349620017910139365]
    assert (label_key("Aster"), label_key(40.0)) == (3794897896357752023, 3081459970991390289)
    assert mix(1, 2) == 2991963887374805401
