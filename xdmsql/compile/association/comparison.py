"""The steps that set two rule sets side by side."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from math import log

from xdmsql.compile.association.rule_questions import SIDES, select_list, with_prefix
from xdmsql.compile.fisher import from_log, log_p_value
from xdmsql.steps import HASH_JOINS, Relation, Sql, Step, identifier, joined, literal, sql, union_all

OLD, NEW = "old", "new"
ONLY_IN = {OLD: "gone", NEW: "new"}
TESTED_MEASURES = ("count", "support", "confidence")  # what the test of a change needs
_TESTS_A_RULE = 4  # support and confidence, up and down
_MOST_CHECKED = 6  # members of a side, for their order
_KEYS = ("partition", "body", "head")


@dataclass(frozen=True)
class Side:
    rules: Sql
    prefix: str  # what its members lack to be written as those of the other side
    is_sorted: bool = False  # the members of each body and head are known to be in the order of their bytes


@dataclass(frozen=True)
class Measured:
    rows: Sql
    columns: Collection[str]


@dataclass(frozen=True)
class Comparison:
    sides: Mapping[str, Side]
    shown: Sequence[str]  # the columns that say which rule a row is
    measures: Sequence[str]
    is_boolean: bool
    is_tested: bool
    fewest_rules: int  # that the result can have, and at least 1

    @property
    def values(self) -> list[str]:
        return [f"{side}_{name}" for name in self.measures for side in (OLD, NEW)]


def matched(comparison: Comparison, part: int = 0, parts: int = 1) -> Sql:
    """List each rule of either side once, with its `status`, the shown columns, and each side's id and measures.

    Of several `parts`, each has the rules with some of the heads.
    """
    sides, shown, measures, boolean = comparison.sides, comparison.shown, comparison.measures, comparison.is_boolean
    keys = [name for name in shown if name in _KEYS]

    def keyed(side: Side) -> Sql:
        def written(name: str) -> Sql:
            return with_prefix(name, side.prefix) if side.prefix and name in SIDES and not boolean else identifier(name)

        def key(name: str) -> Sql:
            if boolean or name == "partition":
                return sql("coalesce({text}, '')", text=written(name))
            # The order of a side's members says nothing, and differs where rules were written by hand.
            template = """
                array_send(CASE WHEN {is_sorted} THEN {members}
                                ELSE array(SELECT unnest({members}) COLLATE "C" ORDER BY 1) END)
                """
            return sql(template, members=written(name), is_sorted=side.is_sorted or _plainly_sorted(name))

        columns = {name: written(name) for name in [*shown, *measures]} | {f"key_{name}": key(name) for name in keys}
        head = "head" if boolean else "CASE cardinality(head) WHEN 1 THEN {prefix} || head[1] END"
        in_part = sql(
            f"""CASE WHEN (hashtext(coalesce({head}, '') COLLATE "C") & 65535) % {{parts}} = {{part}} THEN true END""",
            prefix=side.prefix,
            part=part,
            parts=parts,
        )
        return sql(
            "(SELECT id, {columns} FROM {rules} rule WHERE {in_part} OFFSET 0)",
            columns=select_list(columns),
            rules=side.rules,
            in_part=in_part if parts > 1 else True,
        )

    either = "coalesce(new.{name}, old.{name}) AS {name}"
    return sql(
        """
        (SELECT CASE WHEN old.id IS NULL THEN {new_only} WHEN new.id IS NULL THEN {old_only} ELSE 'kept' END AS status,
                {shown}, {measures}
         FROM {old} old FULL JOIN {new} new USING ({keys}))
        """,
        old_only=ONLY_IN[OLD],
        new_only=ONLY_IN[NEW],
        shown=joined(", ", (sql(either, name=identifier(name)) for name in shown)),
        measures=select_list(
            {f"{side}_{name}": identifier(side, name) for name in ("id", *measures) for side in sides}
        ),
        keys=Sql(", ".join(f"key_{name}" for name in keys)),
        **{name: keyed(side) for name, side in sides.items()},
    )


def numbered(rules: Sql) -> Step:
    template = "SELECT row_number() OVER () AS id, * FROM {rules} rule"
    return Step("matched_rules", template, rules=rules).with_settings(**HASH_JOINS)


def _plainly_sorted(side: str) -> Sql:
    """Test whether a side has few members, in the order of their bytes. That takes far less time than to sort them."""
    check = """WHEN cardinality({0}) = {1} THEN true WHEN ({0}[{1}] <= {0}[{2}] COLLATE "C") IS NOT true THEN false"""
    return Sql(f"CASE {' '.join(check.format(side, n, n + 1) for n in range(1, _MOST_CHECKED + 1))} END")


def with_variants(findings: Sql, variants: Sql, others: Sql, columns: Sequence[str]) -> Sql:
    """Add to findings those of their variants that are among the `others`, each under the id of its finding."""
    return sql(
        """
        (SELECT id, {columns} FROM {findings} rule
         UNION ALL
         SELECT finding_id, {columns} FROM {variants} rule WHERE ({keys}) IN (SELECT {keys} FROM {others} other))
        """,
        columns=joined(", ", map(identifier, columns)),
        keys=joined(", ", (identifier(name) for name in columns if name in _KEYS)),
        findings=findings,
        variants=variants,
        others=others,
    )


def absent_from(rules: Relation, side: str) -> Sql:
    return sql("(SELECT * FROM {rules} rule WHERE {id} IS NULL)", rules=rules, id=Sql(f"{side}_id"))


def tested(comparison: Comparison, rules: Sql, absent: Mapping[str, Measured]) -> Step:
    """Give matched rules all their measures, and the logs of the p-values `by_support` and `by_confidence`.

    `absent` has, for a side, the measures there of the rules that only the other side has.
    """
    shown, measures, is_tested = comparison.shown, comparison.measures, comparison.is_tested

    def value(side: str, name: str) -> Sql:
        own, is_known = identifier(f"{side}_{name}"), side in absent and name in absent[side].columns
        return sql("coalesce({own}, {found})", own=own, found=identifier(side, name)) if is_known else own

    values = {f"{side}_{name}": value(side, name) for name in measures for side in (OLD, NEW)}
    lacking = {
        f"{side}_{name}": Sql("NULL::float8") for name in TESTED_MEASURES if name not in measures for side in (OLD, NEW)
    }
    joins = (
        sql("LEFT JOIN {rows} {side} ON {side}.id = rule.id", rows=one.rows, side=Sql(side))
        for side, one in absent.items()
    )
    measured = sql("{rules} rule {joins}", rules=rules, joins=joined(" ", joins))

    def groups(side: str) -> Sql:
        """A side's groups are known from any of its rules that occurs there."""
        most = sql("max({count} / nullif({share}, 0))", count=value(side, "count"), share=value(side, "support"))
        if "partition" in shown:
            return sql("round({most} OVER (PARTITION BY rule.partition))", most=most)
        if side in absent:
            return sql("(SELECT round({most}) FROM {measured})", most=most, measured=measured)
        return sql("(SELECT round(max(count / nullif(support, 0))) FROM {own} rule)", own=comparison.sides[side].rules)

    totals = {f"{side}_groups": groups(side) for side in (OLD, NEW) if is_tested}
    bodies = [Sql(f"round({side}_count / nullif({side}_confidence, 0))") for side in (OLD, NEW)]
    cells = _cells("support", Sql("old_groups"), Sql("new_groups")) | _cells("confidence", *bodies)
    fewest_tests = _TESTS_A_RULE * comparison.fewest_rules
    return Step(
        "tested_changes",
        """
        SELECT status, old_id, new_id, {names}, {by_support} AS by_support, {by_confidence} AS by_confidence
        FROM (SELECT {with_cells} FROM (SELECT status, old_id, new_id, {own}, {values} FROM {measured}) rule
              OFFSET 0) rule
        """,
        names=joined(", ", map(identifier, [*shown, *values, *lacking])),
        with_cells=sql("*, {cells}", cells=select_list(cells)) if is_tested else Sql("*"),
        by_support=_log_p_of_change("support", fewest_tests) if is_tested else Sql("NULL::float8"),
        by_confidence=_log_p_of_change("confidence", fewest_tests) if is_tested else Sql("NULL::float8"),
        own=joined(", ", (identifier("rule", name) for name in shown)),
        values=select_list(values | lacking | totals),
        measured=measured,
    ).with_settings(**HASH_JOINS)


def comparison_result(comparison: Comparison, rules: Relation, stored: Sequence[str], alpha: float) -> Step:
    """Write the `tested` rules, with the changes that are significant at `alpha` first.

    `stored` are the sides whose ids are shown.
    """
    tests = _TESTS_A_RULE * max(rules.rows, 1)
    order, gap = "strpos('new gone kept', status)", "abs(coalesce(new_support, 0) - coalesce(old_support, 0))"
    # Later sort keys are slow to reach, so the first has the status, 30 binary places of the gap, and the id.
    digest = (
        f"({order}::bigint << 58) - CASE WHEN {gap} < 1 THEN (floor({gap} * {2**30})::bigint << 27) "
        f"- least(greatest(coalesce(new_id, old_id), 0), {2**27 - 1}) ELSE {2**57} END"
    )
    return Step(
        "comparison",
        """
        SELECT row_number() OVER (ORDER BY CASE WHEN is_significant THEN 0 ELSE {digest} END,
                                           CASE WHEN is_significant THEN log_p END,
                                           {order}, {gap} DESC, new_id, old_id) AS id,
               status,
               CASE WHEN NOT is_significant THEN 'within chance'
                    WHEN is_significant AND log_p = by_support
                    THEN CASE WHEN new_support > old_support THEN 'support rose' ELSE 'support fell' END
                    WHEN is_significant
                    THEN CASE WHEN new_confidence > old_confidence THEN 'confidence rose' ELSE 'confidence fell' END
               END AS change,
               {shown}, {names}, {p_adjusted} AS p_change
        FROM (SELECT *, log_p + {log_tests} <= {log_alpha} AS is_significant
              FROM (SELECT *, least(by_support, by_confidence) AS log_p FROM {rules} rule) rule) rule
        """,
        log_tests=log(tests),
        log_alpha=log(alpha),
        p_adjusted=from_log(sql("CASE WHEN log_p > {n} THEN 0 ELSE log_p - {n} END", n=-log(tests))),
        shown=joined(", ", map(identifier, comparison.shown)),
        names=joined(", ", map(identifier, [*comparison.values, *(f"{side}_id" for side in stored)])),
        rules=rules,
        digest=Sql(digest),
        order=Sql(order),
        gap=Sql(gap),
    )


def _cells(measure: str, old_total: Sql, new_total: Sql) -> dict[str, Sql]:
    """Give the table of a measure's test: on the new side and the old, the count and the rest of the total."""
    cells = ("new_count::float8", "{new} - new_count", "old_count::float8", "{old} - old_count")
    return {
        f"{measure}_{name}": sql(cell, old=old_total, new=new_total) for name, cell in zip("abcd", cells, strict=True)
    }


def _log_p_of_change(measure: str, tests: int) -> Sql:
    """Test by Fisher's exact test, in the direction of the change, whether a measure's `_cells` differ by side.

    A difference of under one standard error is not worth the test, and gets a p-value of 1. So does one whose p-value
    comes to 1 among so many tests.
    """
    a, b, c, d = (f"{measure}_{name}" for name in "abcd")
    gap = f"({a} * {d} - {b} * {c})"
    cells = (Sql(f"CASE WHEN {gap} > 0 THEN {one} ELSE {other} END") for one, other in ((a, c), (b, d), (c, a), (d, b)))
    return sql(
        f"""
        CASE WHEN {gap} * {gap} * ({a} + {b} + {c} + {d})
                  <= ({a} + {b}) * ({c} + {d}) * ({a} + {c}) * ({b} + {d}) THEN 0
             WHEN {gap} <> 0 AND least({a}, {b}, {c}, {d}) >= 0 THEN coalesce({{log_p}}, 0) END
        """,
        log_p=log_p_value(*cells, of_interest=literal(-log(tests))),
    )


def status_counts(comparison: Relation) -> Step:
    """Count for each status the rules, those that were tested, and those that changed by more than chance."""
    template = """
        SELECT status, count(*), count(change), count(*) FILTER (WHERE change <> 'within chance')
        FROM {comparison} rule GROUP BY status
        """
    return Step("status_counts", template, comparison=comparison)


def groups_by_side(groups: Mapping[str, Sql]) -> Step:
    sides = (sql("SELECT {side}, name::text FROM ({found}) one", side=side, found=one) for side, one in groups.items())
    return Step("groups", "{sides}", sides=union_all(sides))


def rule_ids(ids: Mapping[str, int | None]) -> Step:
    sides = (sql("SELECT {side}, {id}::bigint", side=side, id=one) for side, one in ids.items())
    return Step("rule_ids", "{sides}", sides=union_all(sides))
