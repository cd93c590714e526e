"""When two spellings are one label, and when one is a slip for another."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence

from rapidfuzz.distance import OSA, Levenshtein

from features.items import normalise_label
from features.names import without_accents

# Letters in a word that may be mended: `XLT` is no slip for `XLS`. One fewer will do where other fields agree.
SHORTEST_WORD = 5
LETTERS_A_SLIP = 6  # of the label, for each of its slips; there may be two

_WORD = re.compile(r"[^\W\d_]+|\d+")
_NOT_IN_A_KEY = re.compile(r"[^\w+]+|_")
_LEADING_ZEROS = re.compile(r"(?<!\d)0+(?=\d)")
_NOT_A_DIGIT = re.compile(r"\D+")
_SIZE = re.compile(r"-?\d{1,3}([.,/]\d\d?)?|[a-zA-Z]{1,3}[-+]?")


class _Folding(dict[int, str]):
    """For `str.translate`. Each character is worked out when it is first met."""

    def __missing__(self, code: int) -> str:
        plain = unicodedata.normalize("NFC", without_accents(chr(code).casefold()))
        self[code] = "".join(
            each if each.isascii() or unicodedata.category(each)[0] in "LNM" else " " for each in plain
        )
        return self[code]


_FOLDING = _Folding(
    str.maketrans(dict(zip("øØłŁđĐıæÆœŒ™€£¥₹₽", [*"oolldd", "i", "ae", "ae", "oe", "oe", *" $$$$$"], strict=True)))
)


def folded(text: str) -> str:
    """In lower case and without accents. Past ASCII, only letters and digits are left."""
    return text.lower() if text.isascii() else unicodedata.normalize("NFC", text).translate(_FOLDING).lower()


def are_sizes(labels: Sequence[str]) -> bool:
    """Or marks. Among them punctuation counts: 10.5 is not 105, nor is A- an A."""
    return sum(bool(_SIZE.fullmatch(label)) for label in labels[:200]) > 0.8 * len(labels[:200])


def label_key(label: str, is_size: bool = False) -> str:
    """The same for every spelling: case, accents, punctuation, spacing and a code's leading zeros do not count."""
    text = folded(label)
    if is_size and _SIZE.fullmatch(text) and not text.isalnum():
        return text.replace(",", ".")
    key = _NOT_IN_A_KEY.sub("", text)
    return (_LEADING_ZEROS.sub("", key) if "0" in key else key) or normalise_label(label)


def words_of(label: str) -> list[str]:
    """Runs of letters and runs of digits."""
    return _WORD.findall(folded(label))


class Slips:
    """Finds the labels that a text is a slip or two away from, with the same digits.

    A slip leaves the first two letters or the last two as they were, so only labels that share those are compared.
    """

    def __init__(self, labels: Sequence[str], keys: Sequence[str]) -> None:
        self._labels, self._keys = labels, keys
        self._by_end: defaultdict[tuple[str, str], list[int]] = defaultdict(list)
        for position, key in enumerate(keys):
            for end in self._ends(key):
                self._by_end[end].append(position)

    @staticmethod
    def _ends(key: str) -> Iterable[tuple[str, str]]:
        digits = _NOT_A_DIGIT.sub("", key)
        ends = [key[:2] + "…", "…" + key[-2:]] + ["".join(sorted(key))] * (len(key) == 4)  # as Frod is to Ford
        return [(digits, end) for end in ends] if len(key) - len(digits) >= SHORTEST_WORD - 1 else []

    def near(self, key: str) -> list[tuple[int, bool]]:
        """The positions of the nearest, each with whether the slip is plain without any other field to go by."""
        most = 2 if len(key) >= 2 * LETTERS_A_SLIP else 1
        alike = {position for end in self._ends(key) for position in self._by_end.get(end, ())}
        apart = {at: slips for at in alike if (slips := OSA.distance(key, self._keys[at], score_cutoff=most)) <= most}
        nearest = sorted(at for at in apart if apart[at] == min(apart.values()))
        lengths = {at: self._shortest_word_changed(key, at) for at in nearest}
        return [
            (at, (length >= SHORTEST_WORD and key[0] == self._keys[at][0]) or sorted(key) == sorted(self._keys[at]))
            for at, length in lengths.items()
            if length >= SHORTEST_WORD - 1
        ]

    def _shortest_word_changed(self, key: str, position: int) -> int:
        """A letter added between two words may be a word of its own, as in `Cayenne S`, unless it doubles one."""
        words, own = words_of(self._labels[position]), self._keys[position]
        words = [word if word.isalpha() else word.lstrip("0") or "0" for word in words]
        lengths = [len(word) * word.isalpha() for word in words for _ in word] + [0] * len(own)
        starts = {sum(map(len, words[:count])) for count in range(len(words) + 1)}
        found = []
        for edit in Levenshtein.editops(key, own):
            at, added = edit.dest_pos, key[edit.src_pos : edit.src_pos + 1] * (edit.tag == "delete")
            if added and at in starts and sorted(key) != sorted(own):
                doubled = [lengths[beside] for beside in (at - 1, at) if own[beside : beside + 1] == added]
                found.append(max(doubled, default=min(lengths[max(at - 1, 0)], SHORTEST_WORD - 2)))
            else:
                found.append(lengths[min(at, len(own) - 1)])
        return min(found, default=0)
