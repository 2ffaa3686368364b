"""Sets of training examples, as numbered bitmaps in one table. Their bits lie as those of the coverage engine."""

from collections.abc import Sequence

from xdmsql.compile.bit_packing import concatenated
from xdmsql.steps import Relation, Sql, Step, array, joined, sql


def class_sets(examples: Relation, classes: int, individuals: int) -> Step:
    """Make the table of sets, in which set n has the examples of class n."""
    return Step(
        "example_sets",
        """
        SELECT number, {bits} AS bits
        FROM generate_series(0, {classes} - 1) number
        CROSS JOIN generate_series(0, ({individuals} - 1) / 64) block
        LEFT JOIN (SELECT class AS number, individual >> 6 AS block,
                          bit_or(1::bigint << (63 - (individual & 63))::integer) AS word
                   FROM {examples} example GROUP BY 1, 2) word USING (number, block)
        GROUP BY number
        """,
        bits=concatenated("int8send(coalesce(word, 0))", "block"),
        examples=examples,
        classes=classes,
        individuals=individuals,
    )


def sizes(sets: Relation) -> Step:
    return Step("set_sizes", "SELECT bit_count(bits) FROM {sets} example_set ORDER BY number", sets=sets)


def bits_of(sets: Relation, number: int) -> Sql:
    # The concatenation unpacks a compressed value once, and not for each use.
    return sql("(SELECT bits || B'' FROM {sets} example_set WHERE number = {number})", sets=sets, number=number)


def new_set(sets: Relation, number: int, united: Sequence[int], covered: Sql | None) -> Step:
    """Add the union of some sets, without the `bits` of a query, and give its size."""
    left = sql("& ~ (SELECT bit_or(bits) FROM ({covered}) covered)", covered=covered) if covered else Sql("")
    return Step(
        "example_set",
        """
        INSERT INTO {sets} SELECT {number}, bit_or(bits) {left} FROM {sets} example_set WHERE number = ANY ({united})
        RETURNING bit_count(bits)
        """,
        sets=sets,
        number=number,
        united=array(united, "integer"),
        left=left,
    )


def counts_in(sets: Relation, numbers: Sequence[int]) -> Sql:
    """Count the members of each set among an atomset's `bits`."""
    return joined(", ", (sql("bit_count(bits & {set})", set=bits_of(sets, number)) for number in numbers))


def first_members(sets: Relation, number: int, after: int, most: int, people: Relation, key_size: int) -> Step:
    """List the first members of a set after some individual, each with its key as text."""
    return Step(
        "seeds",
        """
        SELECT individual, {key} FROM {people} individual
        WHERE individual > {after} AND get_bit({set}, individual) = 1 ORDER BY individual LIMIT {most}
        """,
        key=Sql(", ".join(f"k{at}::text" for at in range(key_size))),
        people=people,
        after=after,
        set=bits_of(sets, number),
        most=most,
    )


def examples_in(sets: Relation, positives: int, negatives: int, people: Relation) -> Sql:
    """List the individuals of two sets, and say which are `positive`."""
    return sql(
        """
        (SELECT *, get_bit({positives}, individual) = 1 AS positive FROM {people} individual
         WHERE CASE WHEN get_bit({positives}, individual) = 1 OR get_bit({negatives}, individual) = 1 THEN true END)
        """,
        positives=bits_of(sets, positives),
        negatives=bits_of(sets, negatives),
        people=people,
    )


def counts_in_turn(sets: Relation, numbers: Sequence[int]) -> Sql:
    """Count as `counts_in` does, without what an earlier atomset covers."""
    earlier = "bit_or(bits) OVER (ORDER BY atomset ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)"
    first = Sql(f"coalesce(bits & ~ {earlier}, bits)")
    return joined(", ", (sql("bit_count({first} & {set})", first=first, set=bits_of(sets, n)) for n in numbers))
