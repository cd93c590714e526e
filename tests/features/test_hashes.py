import numpy as np

from features.estimate.tokens import encode_texts, word_tokens
from features.groups import mix
from features.items import label_hash


def test_the_hashes_that_saved_models_hold_never_change():
    tokens = np.zeros(8, np.int64)
    count = word_tokens(encode_texts(["Box papers"]).content, 1, tokens)
    assert tokens[:count].tolist() == [7391680732049431993, 7246600545507322291, 7349620017910139365]
    assert (label_hash("Aster"), label_hash(40.0)) == (3794897896357752023, 3081459970991390289)
    assert mix(1, 2) == 2991963887374805401
