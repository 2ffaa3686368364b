"""MINE-CLAUSES: the operator that runs CLAUDIEN, and words the clauses that it finds."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from fractions import Fraction
from typing import Any, cast

from xdmsql.compile.relational.atomsets import Atom, Atomset, bound_variables
from xdmsql.compile.relational.violations import variable_columns, violations, violations_query
from xdmsql.errors import InputError, counted
from xdmsql.language.grammar import Attribute, Element, output
from xdmsql.language.prolog import COMPOUND, Program, Term
from xdmsql.language.statement import Clause
from xdmsql.language.values import SHARE
from xdmsql.operators.measures import SUPPORT
from xdmsql.operators.protocol import Context, Operator, Reasons
from xdmsql.operators.relational.bias.automatic_bias import frequent_modes
from xdmsql.operators.relational.claudien.claudien import Claudien, ClauseDemands, Figures
from xdmsql.operators.relational.claudien.declared_constraints import (
    implied_by_checks,
    is_certain_link,
    restates_schema,
)
from xdmsql.operators.relational.claudien.doubts import DOUBTS, doubts
from xdmsql.operators.relational.coverage_engine import CoverageEngine
from xdmsql.operators.relational.evaluate_atomsets import engine_for
from xdmsql.operators.relational.grammar import SETTING
from xdmsql.operators.relational.kinds import CLAUSES
from xdmsql.operators.relational.logic.entailment import Disjunction, Head, row_of
from xdmsql.operators.relational.logic.refinement import Bias
from xdmsql.operators.relational.options import MineClauses
from xdmsql.operators.relational.setting import Setting
from xdmsql.operators.relational.wording.readings import share_words
from xdmsql.schema.layout import Layout
from xdmsql.schema.nouns import row_noun, spaced

MAX_BODY = 2
_LONGEST_HEAD = 10
_COMPARISONS_A_NODE = 100  # raising the limit of nodes raises that of the proofs in proportion


def mine_clauses(statement: Clause, context: Context) -> dict[str, Layout]:
    setting, measures = Setting(statement, context), statement.one("MEASURES")
    head = statement.find("HEAD") or Clause("HEAD", {}, (), statement.place)
    fewest = head.get("min-literals", MineClauses.min_head)
    sizes = range(fewest, head.get("max-literals", max(fewest, cast(int, MineClauses.max_head))) + 1)
    if not sizes or sizes[-1] > _LONGEST_HEAD:
        raise InputError(f"On HEAD, max-literals must lie between min-literals and {_LONGEST_HEAD}.", head.place)
    if "max-conditions" in setting.bias.values:
        raise InputError("Clauses have no max-conditions. Bound their bodies by max-literals.", setting.bias.place)
    limits, confidence = {"max-literals": MAX_BODY, **setting.bias.values}, measures.find("CONFIDENCE")
    engine, modes, least = frequent_modes(setting, context, measures.one("SUPPORT"), limits)
    if not setting.modes and engine.people.rows:
        raise InputError("The bias yields no test. Declare foreign keys, or write a MODE.", setting.bias.place)
    bias = Bias(modes, setting.key_types, limits["max-literals"], identity=setting.identity)
    nodes = (statement.find("SEARCH") or head).get("nodes", MineClauses.nodes)
    comparisons = _COMPARISONS_A_NODE * max(nodes, cast(int, MineClauses.nodes))
    threshold = confidence["threshold"] if confidence else Fraction(1)
    demands = ClauseDemands(least, threshold, sizes, head.get("equality") == "YES", nodes, comparisons)
    search = Claudien(engine, bias, demands, setting.as_counted)
    found = {clause: figures for clause, figures in search.search().items() if not restates_schema(clause, engine)}
    layout = context.whole_item(statement.one("SOURCE")).layout
    for clause in implied_by_checks(found, setting, layout, context.runner):
        del found[clause]
    if search.stopped_at is not None:
        context.note(
            f"Warning: the search reached its limit of {nodes:,} nodes among the bodies of "
            f"{counted(search.stopped_at, 'literal')}, so clauses with that many or more are missing. "
            "Raise --nodes or the support, or lower --max-head."
        )
    elif not found:
        context.note("Warning: no clause holds. Lower the support or the confidence.")
    rows = _rows(found, doubts(found, engine, search.count, search.tried), setting, engine)
    return {statement.one("OUTPUT")["Name"]: CLAUSES.filled(context.runner, rows)}


def _rows(
    found: Mapping[Disjunction, Figures],
    doubt: Mapping[Disjunction, str | None],
    setting: Setting,
    engine: CoverageEngine,
) -> Iterator[tuple[Any, ...]]:
    """Yield the clauses by their doubts, then from short to long, and from many individuals to few."""
    wording, total = setting.wording, engine.people.rows

    def place(clause: Disjunction) -> tuple[int, ...]:
        return DOUBTS.index(doubt[clause]), len(clause.body) + len(clause.heads), -found[clause].individuals

    def text(head: Head) -> str:
        if isinstance(head, Atom):
            return wording.prolog([head])
        return " = ".join(wording.variable(side) for side in head.operands if isinstance(side, int))

    for clause in sorted(found, key=place):
        (count, violating), body = found[clause], wording.prolog(clause.body) or "true"
        head, confidence = " ; ".join(map(text, clause.heads)) or "false", 1 - Fraction(violating, count)
        query = setting.sql(setting.as_counted(clause.violation), violations_query)
        reading = _reading(clause, setting, engine, float(confidence))
        yield f"{head} :- {body}", count, count / total, violating, float(confidence), reading, query, doubt[clause]


def _reading(clause: Disjunction, setting: Setting, engine: CoverageEngine, confidence: float) -> str:
    wording = setting.wording
    if not clause.heads or not all(isinstance(head, Atom) for head in clause.heads):
        return f"there is {'never' if confidence == 1 else 'seldom'} {wording.reading(clause.violation)}"
    known = bound_variables([setting.key.atom, *clause.body])
    body = clause.body
    while body and is_certain_link(body[-1], body[:-1], engine):  # it says nothing until a head follows it
        body = body[:-1]

    def conclusion(head: Atom) -> str:
        new = [spaced(column) for column, term in head.arguments if isinstance(term, int) and term not in known]
        row = row_of(head, setting.relations)
        if new and row and known.issuperset(row[1:]) and len(new) + len(row[1:]) == len(head.arguments):
            return f"the {row_noun(head.relation)} has a value for {' and '.join(new)}"
        return wording.implication(body, [*clause.body[len(body) :], head])[1]

    conclusions = ", or ".join(conclusion(head) for head in clause.heads if isinstance(head, Atom))
    return f"{wording.reading(clause.body)}: {share_words(confidence)}, {conclusions}"


def violating_individuals(statement: Clause, context: Context, row: Mapping[str, Any]) -> Reasons:
    """List a clause's violations. It is compiled again, since the row's own SQL may come from an import."""
    setting = Setting(statement, context)
    violation = _violation(Program(row["clause"]), setting)
    engine = engine_for(setting, [violation])
    step = violations(violation, setting.key, setting.relations, engine.sources)
    return Reasons(list(variable_columns(violation, setting.key).values()), step)


def _violation(program: Program, setting: Setting) -> Atomset:
    heads, body = program.disjunctive_clause()
    failing = (
        head._replace(name="\\=") if head.name == "=" else Term(COMPOUND, "not", (head,), head.at) for head in heads
    )
    return setting.as_counted(setting.resolver(program).atomset([*body, *failing]))


MINE_CLAUSES = Operator(
    Element(
        "MINE-CLAUSES",
        "Finds the most general clauses that hold in the data, exactly or nearly (CLAUDIEN).",
        children=(
            *SETTING,
            Element(
                "HEAD",
                "How many alternatives a head has: by default 0, which denies the body, to 2. They may be equalities.",
                MineClauses.grammar_attributes("HEAD"),
                optional=True,
            ),
            Element(
                "SEARCH",
                "The most bodies and clauses to try.",
                tuple(replace(one, required=True) for one in MineClauses.grammar_attributes("SEARCH")),
                optional=True,
            ),
            Element(
                "MEASURES",
                "Thresholds, which are inclusive and exact.",
                children=(
                    SUPPORT,
                    Element(
                        "CONFIDENCE",
                        "The least share of those with the body for which the clause holds. By default, all.",
                        (Attribute("threshold", SHARE, required=True),),
                        optional=True,
                    ),
                ),
            ),
            output("CLAUSES"),
        ),
    ),
    mine_clauses,
    """
    <MINE-CLAUSES>
      <SOURCE item="purchases"/>
      <KEY relation="purchases" column="receipt"/>
      <BIAS><MODE>purchases(receipt: +purchases, product: #)</MODE></BIAS>
      <MEASURES><SUPPORT count="2"/><CONFIDENCE threshold="0.8"/></MEASURES>
      <OUTPUT Type="CLAUSES" Name="clauses"/>
    </MINE-CLAUSES>
    """,
    violating_individuals,
)
