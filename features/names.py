"""Column names as people type them, and the one rule by which they are matched."""

import re
import unicodedata
from collections.abc import Container, Iterable
from difflib import get_close_matches
from functools import lru_cache


@lru_cache(maxsize=4096)
def plain_name(name: str) -> str:
    """A name without case, spaces or punctuation, in any script. Stored sales keep their values under it."""
    folded = unicodedata.normalize("NFKC", name).casefold()
    return "".join(letter for letter in folded if unicodedata.category(letter)[0] in "LNM") or folded.strip()


def without_accents(name: str) -> str:
    return re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", name))


@lru_cache(maxsize=4096)
def _unaccented_name(name: str) -> str:
    return plain_name(without_accents(name))


class Names:
    """Finds these names under other spellings: `Sale Price` is `sale_price`, and `categoria` is `Categoría`.

    The closest spelling wins, and of two equally close, the name listed first.
    """

    def __init__(self, names: Iterable[str]) -> None:
        self._names = list(names)
        forms = (str, plain_name, _unaccented_name)
        self._by_form = [(form, {form(name): name for name in reversed(self._names)}) for form in forms]

    def find(self, spelling: str) -> str | None:
        for form, names in self._by_form:
            if (name := names.get(form(spelling))) is not None:
                return name
        return None

    def match(self, spellings: Iterable[str]) -> dict[str, str]:
        """The spelling of each of these names that has one. No spelling serves two names."""
        matched: dict[str, str] = {}
        free = list(spellings)
        for form, names in self._by_form:
            for spelling in list(free):
                if (name := names.get(form(spelling))) is not None and name not in matched:
                    matched[name] = spelling
                    free.remove(spelling)
        return matched


class Words:
    """A word that starts with `*` also counts inside a longer one, as in `Verkaufspreis` or `saleprice`."""

    def __init__(self, words: str) -> None:
        listed = without_accents(words).casefold().split()
        self.whole = {word.lstrip("*") for word in listed}
        self._parts = [word[1:] for word in listed if word.startswith("*")]

    def __call__(self, name: str) -> bool:
        words = words_of(name)
        return not self.whole.isdisjoint((*words, "".join(words))) or any(
            part in word for part in self._parts for word in words
        )


@lru_cache(maxsize=4096)
def words_of(name: str) -> tuple[str, ...]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", without_accents(name))
    return tuple(re.findall(r"[^\W\d_]+|#", spaced.casefold()))


def did_you_mean(name: str, names: Iterable[str]) -> str:
    """A sentence to append to an error, or nothing."""
    nearest = get_close_matches(name, list(names), n=1, cutoff=0.5)
    return f' Did you mean "{nearest[0]}"?' if nearest else ""


def join_names(names: Iterable[str]) -> str:
    return " and ".join(names)


def free_name(name: str, taken: Container[str]) -> str:
    while name in taken:
        name += "_"
    return name
