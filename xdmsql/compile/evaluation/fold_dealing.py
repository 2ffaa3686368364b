"""The steps that deal units into the folds of a cross-validation."""

from xdmsql.steps import Relation, Sql, Step


def drawn_folds(units: Relation, count: int, seed: int, *, stratified: bool) -> Step:
    """Shuffle the units and deal them out like cards, class after class. The draw goes by their order, not ids."""
    return Step(
        "folds",
        """
        SELECT id, ((row_number() OVER (ORDER BY {stratum} draw, id) - 1) % {count} + 1)::text AS fold
        FROM (SELECT id, label, hashint8extended(row_number() OVER (ORDER BY id), {seed}) AS draw
              FROM {units} unit WHERE label IS NOT NULL) unit
        """,
        stratum=Sql('label COLLATE "C",' if stratified else ""),
        units=units,
        count=count,
        seed=seed,
    )


def given_folds(units: Relation) -> Step:
    return Step("folds", "SELECT id, nullif(fold, '') AS fold FROM {units} unit WHERE label IS NOT NULL", units=units)


def fold_names(folds: Relation, most: int) -> Step:
    return Step(
        "fold_names",
        'SELECT DISTINCT fold COLLATE "C" FROM {folds} unit ORDER BY 1 NULLS FIRST LIMIT {most}',
        folds=folds,
        most=most,
    )


def fold_part(folds: Relation, name: str, inside: bool) -> Step:
    return Step(
        "testing" if inside else "training",
        "SELECT id FROM {folds} unit WHERE (fold = {name}) = {inside} ORDER BY id",
        folds=folds,
        name=name,
        inside=inside,
    )
