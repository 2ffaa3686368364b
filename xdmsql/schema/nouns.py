"""The names of tables and columns as English words."""

import re
from functools import lru_cache

from xdmsql.schema.layout import ForeignKey

PREPOSITIONS = (" to", " by", " of", " for", " in", " with", " from", " on", " at")

# The first ending that fits decides.
_SINGULARS = (
    (r"(ss|us|is|ics|series|species|\b(news|has|gas|alias|atlas|bias|canvas|lens|\w\w?s))$", r"\1"),
    (r"\b(movie|cookie|calorie|tie|pie|cache|niche)s$", r"\1"),
    (r"(ss|x|ch|sh|\b(status|bus|bonus|campus|virus|alias))es$", r"\1"),
    (r"ies$", "y"),
    (r"\bpeople$", "person"),
    (r"\b(child)ren$", r"\1"),
    (r"s$", ""),
)


def spaced(name: str) -> str:
    return name.replace("_", " ")


@lru_cache(maxsize=4096)
def row_noun(table: str) -> str:
    """Say what one row of a table is called: a member, though its table is members."""
    words = spaced(table)
    for ending, singular in _SINGULARS:
        if re.search(ending, words, re.IGNORECASE):
            return re.sub(ending, singular.upper() if words.isupper() else singular, words, flags=re.IGNORECASE)
    return words


@lru_cache(maxsize=4096)
def role_of(key: ForeignKey) -> str:
    """Say what a row is to those that refer to it by a key, such as their support rep."""
    noun = row_noun(key.table)
    if len(key.columns) > 1 or key.columns == key.references:
        return noun
    role = spaced(re.sub(r"(?<=.)(?:[_ ](?i:id|key|code|no)|(?<=[a-z])I[dD])$", "", key.columns[0]))
    return noun if role.lower() in (noun.lower(), spaced(key.table).lower()) else role


def as_verb(role: str) -> str:
    return role if role.split()[0].endswith("s") else f"is {role}"


def with_article(noun: str) -> str:
    return f"{'an' if noun[:1].lower() in 'aeiou' else 'a'} {noun}"
