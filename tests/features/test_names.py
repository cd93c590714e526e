import pytest

from features.names import Names

NAMES = Names(["Sale Price", "Categoría", "año", "ano"])


@pytest.mark.parametrize(
    ("spelling", "name"),
    [
        ("sale_price", "Sale Price"),
        (" SALEPRICE", "Sale Price"),
        ("categoria", "Categoría"),
        ("AÑO", "año"),
        ("Ano", "ano"),
        ("price", None),
    ],
)
def test_a_name_is_found_under_its_closest_spelling(spelling, name):
    assert NAMES.find(spelling) == name


def test_no_spelling_serves_two_names_and_no_name_takes_two():
    assert NAMES.match(["ANO", "categoria", "Categoría"]) == {"ano": "ANO", "Categoría": "Categoría"}
