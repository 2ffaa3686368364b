"""Features as one more relation, with a row for each individual and moment, which any learner can test."""

from collections.abc import Mapping, Sequence

from xdmsql.compile.relational.features import definitions as kinds
from xdmsql.compile.relational.features.definitions import Feature
from xdmsql.compile.relational.relations import Key, RelationSchema
from xdmsql.steps import Sql, sql

FEATURES = "xdm_features"  # the relation's name

# A number keeps about 7 digits, so that the order in which it was summed does not decide a test.
_VALUES = {
    "text": '{0} COLLATE "C"',
    "bigint": "{0}::bigint",
    "real": "(CASE WHEN abs({0}) BETWEEN 1e-30 AND 1e30 THEN {0} WHEN abs({0}) < 1 THEN 0 END)::real",
}


def schema(features: Mapping[str, Feature], key: Key, individuals: RelationSchema) -> RelationSchema:
    """Describe the relation. The last column of `key` is the moment."""
    types = {column: individuals.types[column] for column in key.columns}
    types |= {name: _type(feature) for name, feature in features.items()}
    return RelationSchema(FEATURES, types, key.columns[:-1], full=set(key.columns))


def rows(features: Mapping[str, Feature], key: Key, table: Sql, columns: Sequence[Sql]) -> tuple[Sql, dict[str, str]]:
    """Select the relation from a FROM with these `columns`: the key, the moment and the features. Name its columns."""
    size, names = len(key.columns), {name: f"c{at}" for at, name in enumerate([*key.columns, *features], 1)}
    codes = [column.code for column in columns]
    values = [
        *codes[:size],
        *(_VALUES[_type(f)].format(c) for f, c in zip(features.values(), codes[size:], strict=True)),
    ]
    query = sql(
        "SELECT DISTINCT ON ({keys}) {values} FROM {table}",
        keys=Sql(", ".join(codes[:size])),
        values=Sql(", ".join(f"{value} AS {name}" for value, name in zip(values, names.values(), strict=True))),
        table=table,
    )
    return query, names


def of_examples(features: Mapping[str, Feature], key: Key, joined: Sql) -> tuple[Sql, dict[str, str]]:
    """Give the `rows` from examples that are joined with their features f0, f1, …"""
    own = [*(f"example.k{at}" for at in range(len(key.columns) - 1)), "example.time"]
    return rows(features, key, joined, [*map(Sql, own), *(Sql(f"f{at}") for at in range(len(features)))])


def _type(feature: Feature) -> str:
    if feature.reading == kinds.CATEGORY:
        return "text"
    return "bigint" if feature.function in (kinds.COUNT, kinds.PENDING) else "real"
