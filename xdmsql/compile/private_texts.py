"""The secrets and contact details among the texts of trees, which become neither leaves nor words."""

from collections.abc import Sequence

from xdmsql.compile.private_values import private_pattern
from xdmsql.steps import Relation, Sql, Step, lookup, sql

_ADDRESS = r"[^\s@]+@[^\s@/]*[^\s@/.]\.[A-Za-z][A-Za-z]\S*"
_TESTED_CHARACTERS = 1000
# A short word or number is private only by its field's name. Telling one takes far less time than the whole test.
SHORT_WORD, SHORT_WORD_LENGTH = r"^[A-Za-z0-9]*(?:\.[0-9]*)?$", 14


def private_texts(texts: Sql, fields: Sequence[str]) -> Step:
    """Find the private pieces of `TreeQueries.all_texts`, whose `field` is a place in `fields` from 1, or else 0.

    Where only its e-mail addresses make a piece private, `rest` is the text around them.
    """
    usual = private_pattern()
    others = {str(n): pattern for n, name in enumerate(fields, 1) if (pattern := private_pattern(name)) != usual}
    patterns = list(dict.fromkeys([usual, *others.values()]))
    return Step(
        "private_texts",
        """
        SELECT DISTINCT first, field, CASE WHEN NOT is_private THEN rest END AS rest
        FROM (SELECT *, left(rest, {tested}) ~ ({patterns} ->> coalesce(({chosen} ->> field::text)::integer, 0))
                        AS is_private
              FROM (SELECT first, field, text, CASE WHEN strpos(text, '@') = 0 THEN text
                                                    ELSE btrim(regexp_replace(text, {address}, ' ', 'g')) END AS rest
                    FROM (SELECT first, field, text COLLATE "C" FROM ({texts}) piece OFFSET 0) piece
                    WHERE CASE WHEN length(text) > {word_length} THEN true WHEN length(text) <= 2 THEN false
                               ELSE {chosen} ? field::text OR text !~ {word} END
                    OFFSET 0) piece
              OFFSET 0) piece
        WHERE is_private OR rest <> text
        """,
        texts=texts,
        tested=_TESTED_CHARACTERS,
        address=_ADDRESS,
        word=SHORT_WORD,
        word_length=SHORT_WORD_LENGTH,
        patterns=lookup(patterns),
        chosen=lookup({field: patterns.index(pattern) for field, pattern in others.items()}),
    )


def private_counts(private: Relation) -> Step:
    """Count the private pieces of each field."""
    return Step("private_counts", "SELECT field, count(*) FROM {private} piece GROUP BY 1 ORDER BY 1", private=private)


def without(texts: Sql, private: Relation) -> Sql:
    """Leave the private pieces out whole."""
    template = "SELECT * FROM ({texts}) piece WHERE NOT EXISTS (SELECT FROM {private} found WHERE first = piece.first)"
    return sql(template, texts=texts, private=private) if private.rows else texts


def blanked(texts: Sql, private: Relation) -> Sql:
    """Give each `tree` and `text`, with only the rest of a private piece."""
    template = """
        SELECT tree, CASE WHEN found.first IS NULL THEN text COLLATE "C" ELSE rest END AS text
        FROM ({texts}) piece LEFT JOIN {private} found ON found.first = piece.first
        """
    return sql(template, texts=texts, private=private) if private.rows else texts
