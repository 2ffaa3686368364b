import pytest
from lxml import html


@pytest.fixture(scope="session")
def awkward():
    """Texts that would be markup, were they not escaped."""
    return [
        "</script><script>window.ran=1</script>",
        '"><img src=x onerror="window.ran=1">',
        "</title></style><!-- &amp; ]]>",
        "bell\x07 turn\u202e",
    ]


@pytest.fixture
def shown():
    """The section of an item, in its own report."""

    def section(database, name, with_data=True):
        return html.fromstring(database.report(name, with_data=with_data)).get_element_by_id("item-1")

    return section
