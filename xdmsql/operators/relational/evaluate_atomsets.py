"""EVALUATE-ATOMSETS: the operator that counts the individuals of atomsets that a statement lists."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache
from typing import Any

from xdmsql.compile.relational.atomsets import Atom, Atomset, atoms_in, variables
from xdmsql.compile.relational.name_resolution import KnownAtoms
from xdmsql.errors import InputError, LimitError
from xdmsql.language.grammar import Element, output
from xdmsql.language.prolog import Program, Term, simple_goals
from xdmsql.language.statement import Clause
from xdmsql.operators.protocol import Context, Operator, Reasons
from xdmsql.operators.relational.coverage_engine import CoverageEngine
from xdmsql.operators.relational.grammar import SETTING
from xdmsql.operators.relational.kinds import ATOMSETS
from xdmsql.operators.relational.setting import Setting
from xdmsql.schema.layout import EXAMPLE, Layout


def evaluate_atomsets(statement: Clause, context: Context) -> dict[str, Layout]:
    setting = _setting(statement, context)
    clauses = statement.all("ATOMSET")
    programs = [Program(clause.text, clause.place) for clause in clauses]
    written = list(map(_Reader(setting).atomset, programs))
    atomsets = [setting.as_counted(atomset) for atomset, _ in written]
    engine = engine_for(setting, atomsets)

    @cache
    def explanation(number: int) -> tuple[str, str]:
        try:
            return setting.wording.reading(written[number][0]), setting.sql(atomsets[number])
        except InputError as error:
            raise InputError(error.message, error.place or programs[number].place_of(0)) from None

    for number, atomset in enumerate(atomsets):
        if not all(isinstance(literal, Atom) for literal in atomset):
            explanation(number)  # finds comparisons of the wrong types, and says where they stand
    coverages = engine.count(atomsets, meanwhile=lambda: list(map(explanation, range(len(atomsets)))))
    total = engine.people.rows
    rows = (
        (clause.text.strip(), size, count, count / total if total else None, *explanation(number))
        for number, (clause, (_, size), (count, _)) in enumerate(zip(clauses, written, coverages, strict=True))
    )
    return {statement.one("OUTPUT")["Name"]: ATOMSETS.filled(context.runner, rows)}


def covered_individuals(statement: Clause, context: Context, row: Mapping[str, Any]) -> Reasons:
    """List the individuals behind a row. Its pattern is compiled again, since its own SQL may come from an import."""
    setting = Setting(statement, context)
    text = row["pattern"] if "pattern" in row else f"{row['body']}, {row['head']}"
    atomset = setting.as_counted(_Reader(setting).atomset(Program(text))[0])
    return Reasons(setting.key.columns, engine_for(setting, [atomset]).covered(atomset))


class _Reader:
    """Reads a batch of atomsets. They are made of few different goals, so each is parsed and looked up once."""

    def __init__(self, setting: Setting) -> None:
        self._setting = setting
        self._goal = cache(lambda text: Program(text).goals())
        self._atoms: KnownAtoms = {}

    def atomset(self, program: Program) -> tuple[Atomset, int]:
        """Read an atomset, and give it with its number of literals."""
        with suppress(InputError, LimitError):  # only the whole text can tell an error's place
            if texts := simple_goals(program.text):
                return self._resolved(program, [goal for text in texts for goal in self._goal(text)])
        return self._resolved(program, program.goals())

    def _resolved(self, program: Program, goals: Sequence[Term]) -> tuple[Atomset, int]:
        atomset = self._setting.resolver(program, self._atoms).atomset(goals)
        names = self._setting.wording.key_variables
        if not any(variable < len(names) for literal in atomset for variable in variables(literal)):
            raise InputError(
                f"The atomset does not use {names[0]}, the variable of KEY, so it is about no one.", program.place
            )
        return atomset, len(goals)


def engine_for(setting: Setting, atomsets: Sequence[Atomset]) -> CoverageEngine:
    """Make a coverage engine that reads only what these atomsets use."""
    atoms = (atom for atomset in atomsets for atom in atoms_in(atomset))
    return setting.engine((atom.relation, [column for column, _ in atom.arguments]) for atom in atoms)


def _setting(statement: Clause, context: Context) -> Setting:
    setting = Setting(statement, context)
    columns = [column for column in setting.key.columns if column != EXAMPLE]
    names = setting.key_variables
    if not len(names) == len(set(names)) == len(columns) or not all(name[0].isupper() for name in names):
        example = ",".join(f"K{number + 1}" for number in range(len(columns))) if len(columns) > 1 else "T"
        raise InputError(
            f'KEY must say which variable stands for {", ".join(columns)} in the atomsets, as in variable="{example}".',
            statement.one("KEY").place,
        )
    return setting


EVALUATE_ATOMSETS = Operator(
    Element(
        "EVALUATE-ATOMSETS",
        "Counts the individuals for which each of many atomsets holds.",
        children=(
            *SETTING,
            Element("ATOMSET", "Atoms, comparisons and negations, in Prolog.", repeats=True, has_text=True),
            output("ATOMSETS"),
        ),
    ),
    evaluate_atomsets,
    """
    <EVALUATE-ATOMSETS>
      <SOURCE item="purchases"/>
      <KEY relation="purchases" column="receipt" variable="R"/>
      <ATOMSET>purchases(receipt: R, product: bread), not purchases(receipt: R, product: jam)</ATOMSET>
      <ATOMSET>purchases(R, _, tea, A), purchases(R, _, _, B), B * 2 &lt; A</ATOMSET>
      <OUTPUT Type="ATOMSETS" Name="counts"/>
    </EVALUATE-ATOMSETS>
    """,
    covered_individuals,
)
