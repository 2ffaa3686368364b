"""The words of texts."""

from xdmsql.steps import Sql, Step

# What the server takes for a letter depends on its locale, so the words' limits and letter cases are spelled out.
_BETWEEN_WORDS = (
    r"[\u0001-/:-@\[-^`{-\u00a9\u00ab-\u00b4\u00b6-\u00b9\u00bb-\u00bf\u00d7\u00f7\u2000-\u2bff\u3000-\u303f]+"
)
_CAPITALS = "".join(
    c for c in map(chr, [*range(0xC0, 0x590), *range(0x1E00, 0x2000)]) if c != c.lower() == c.lower()[0]
)
_LONGEST_WORD = 100


def word_counts(content: Sql, *, shortest: int) -> Step:
    """Count each `word` of each `tree`, in lower case, from a query for `tree` and `text`.

    Only words beyond ASCII are folded and grouped again, which saves the largest hash table.
    """
    return Step(
        "word_counts",
        """
        WITH written AS (
            SELECT tree, word, count(*) AS count
            FROM ({content}) piece, regexp_split_to_table(lower(text COLLATE "C"), {between}) word
            WHERE length(word) BETWEEN {shortest} AND {longest}
            GROUP BY tree, word
        ), folding AS MATERIALIZED (
            SELECT word, translate(word, {capitals}, {small}) AS folded
            FROM written WHERE octet_length(word) > length(word) GROUP BY word
        )
        SELECT tree, word, count::float8 FROM written WHERE octet_length(word) = length(word)
        UNION ALL
        SELECT tree, folded, sum(count)::float8 FROM written JOIN folding USING (word) GROUP BY 1, 2
        """,
        content=content,
        between=_BETWEEN_WORDS,
        shortest=shortest,
        longest=_LONGEST_WORD,
        capitals=_CAPITALS,
        small="".join(map(str.lower, _CAPITALS)),
    ).with_settings(enable_mergejoin="off")
