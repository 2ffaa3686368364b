"""The models over flat parameters: a tree, and a list of rules of which the first that holds decides."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache, cached_property
from typing import Self

from lxml import etree

from xdmsql.compile.classification import tree_expressions as tree_sql
from xdmsql.compile.classification.conditions import Condition, on_column, on_parameter
from xdmsql.compile.classification.rule_masks import first_rule
from xdmsql.compile.units.typed_parameters import Parameter, UnitRows, fenced
from xdmsql.errors import InputError, LimitError
from xdmsql.language.statement import XmlElement, elements_in, tag_of
from xdmsql.mining.trees import tree_xml
from xdmsql.mining.trees.decision_tree import Leaf, Target, Tree
from xdmsql.operators.exported_scores import SQL_SCORES, lateral_scores
from xdmsql.operators.flat import condition_xml
from xdmsql.operators.flat.condition_words import conjunctions, leaf_conditions, words
from xdmsql.operators.flat.tree_pmml import Pmml
from xdmsql.operators.models import Data, Model, Prediction, Rule, Scores
from xdmsql.operators.protocol import Context
from xdmsql.operators.tree_models import TreeModel, leaf_rule, leaf_words, outcome_columns
from xdmsql.operators.units.known_parameters import read_known
from xdmsql.schema.layout import Column
from xdmsql.steps import Sql, literal, sql

MAX_CONSTANTS = 500_000

FlatRule = tuple[Sequence[Condition], Leaf]


class FlatModel(Model):
    """A model whose tests are conditions on parameters, and whose outcomes are leaves."""

    target: Target
    outcomes: Sequence[Leaf]  # by the number of the leaf or rule
    conditions: list[Condition]

    @abstractmethod
    def expression(self, holds: Callable[[Condition], Sql], result: Callable[[int, Leaf], Sql]) -> Sql: ...

    @abstractmethod
    def reasons(self, rule: int) -> Sequence[Condition]: ...

    @abstractmethod
    def pmml(self, writer: Pmml) -> str: ...

    @cached_property
    def parameters(self) -> dict[str, Parameter]:
        return condition_xml.numbered(self.conditions)

    def checked(self) -> Self:
        """Refuse a model whose tests would make a statement too large for the server."""
        sizes = Counter[str]()
        for condition in self.conditions:
            sizes[condition.parameter.name] += len(condition.values)
        if sizes.total() > MAX_CONSTANTS:
            raise LimitError(
                f"The model's tests list over {MAX_CONSTANTS:,} values, most of them of {sizes.most_common(1)[0][0]}. "
                "Lower max-depth, keep it as a tree, or leave that out with --ignore."
            )
        return self

    @contextmanager
    def scores(self, data: Data, context: Context) -> Iterator[Scores]:
        parameters = list(self.parameters.values())
        reading = read_known(parameters, data, context, tests=self.conditions, numeric_class=not self.classes)
        with reading as (units, columns):
            yield self.scores_of(units, columns)

    def scores_of(self, units: UnitRows, carried: Sequence[Column] = ()) -> Scores:
        rule = self._deciding({parameter.name: parameter for parameter in units.parameters})
        outcomes = outcome_columns(self.target, self.outcomes, Sql("rule"))
        counts = tree_sql.counted(units.query, rule, outcomes)
        return Scores(tree_sql.scored(units.query, rule, outcomes, carried), units.unit_type, carried, counts)

    def _deciding(self, read: Mapping[str, Parameter]) -> Sql:
        """Write the number of the leaf or rule that decides a unit."""
        holds = cache(lambda test: on_parameter(test, read[test.parameter.name]))
        return self.expression(holds, lambda number, _: literal(number))

    def explain(self, prediction: Prediction) -> Sequence[str]:
        def step(condition: Condition) -> str:
            with suppress(KeyError):
                value = prediction.values[condition.parameter.name]
                shown = "" if value is None else str(value).strip()
                if condition.values:
                    return f"{words(condition)}: it is {shown or 'missing'}"
            return words(condition)

        default = "no rule holds" if self.conditions else "the model has no test"
        return [step(condition) for condition in self.reasons(prediction.rule)] or [default]

    def written(self, format: str) -> str:
        if format == "pmml":
            return self.pmml(Pmml(self.target, list(self.parameters.values()), self.conditions))
        if format == "sql":
            return str(self.expression(self._on_column, lambda _, leaf: literal(leaf.prediction)))
        if format != SQL_SCORES:
            return super().written(format)
        rule = sql("{rule} AS rule", rule=self.expression(self._on_column, lambda number, _: literal(number)))
        return lateral_scores(self, [rule, outcome_columns(self.target, self.outcomes, Sql("rule"))], ["rule"])

    def _on_column(self, test: Condition) -> Sql:
        return on_column(replace(test, parameter=self.parameters[test.parameter.name]))


class FlatTree(FlatModel, TreeModel[Condition]):
    def __init__(self, tree: Tree[Condition]) -> None:
        super().__init__(tree)
        self.target = tree.target
        self.outcomes = [leaf for _, leaf in tree.leaves()]
        self.conditions = tree.tests()

    def words(self, test: Condition, holds: bool) -> str:
        return words(test if holds else test.opposite())

    def subjects(self, test: Condition) -> Sequence[str]:
        return [test.parameter.name]

    def rules(self) -> list[Rule]:
        return _worded(self.target, list(zip(leaf_conditions(self.tree.root), self.outcomes, strict=True)))

    def reasons(self, rule: int) -> Sequence[Condition]:
        return [test if holds else test.opposite() for test, holds in self.tree.leaves()[rule - 1][0]]

    def expression(self, holds: Callable[[Condition], Sql], result: Callable[[int, Leaf], Sql]) -> Sql:
        return self.tree.folded(result, lambda test, yes, no: tree_sql.fork(holds(test), yes, no))

    def xml(self) -> XmlElement:
        return tree_xml.tree_xml(self.tree, condition_xml.write_condition)

    def pmml(self, writer: Pmml) -> str:
        return writer.tree(self.tree.root)

    def as_rules(self) -> "RuleList":
        """Make a rule of each leaf, largest first. They exclude each other, so the default is never reached."""
        leaves = zip(leaf_conditions(self.tree.root), self.outcomes, strict=True)
        rules: list[FlatRule] = sorted(leaves, key=lambda rule: -sum(rule[1].statistics))
        totals = tuple(map(sum, zip(*(leaf.statistics for leaf in self.outcomes), strict=True)))
        default = Leaf(self.target.best(totals), (0,) * len(totals))
        return RuleList(self.target, [*rules, ((), default)] if self.conditions else rules)


class RuleList(FlatModel):
    def __init__(self, target: Target, rules: Sequence[FlatRule]) -> None:
        """The last rule is the default, and has no conditions."""
        self.target = target
        self.classes = target.classes
        self.outcomes = [leaf for _, leaf in rules]
        self.conditions = [condition for conditions, _ in rules for condition in conditions]
        self._rules = rules

    def scores_of(self, units: UnitRows, carried: Sequence[Column] = ()) -> Scores:
        """Score units with their values read once, since a unit may meet each parameter in hundreds of rules."""
        parameters = tuple(replace(parameter, common=()) for parameter in units.parameters)
        return super().scores_of(replace(units, query=fenced(units.query), parameters=parameters), carried)

    def _deciding(self, read: Mapping[str, Parameter]) -> Sql:
        return first_rule([conditions for conditions, _ in self._rules], read) or super()._deciding(read)

    def rules(self) -> list[Rule]:
        return _worded(self.target, self._rules)

    def text(self) -> str:
        lines = (
            f"{number}. {f'if {rule.condition} then' if conditions else 'otherwise'} " + leaf_words(self.target, leaf)
            for number, (rule, (conditions, leaf)) in enumerate(zip(self.rules(), self._rules, strict=True), 1)
        )
        return "\n".join([f"Predicts {self.target.name}. The first rule that holds decides.", "", *lines])

    def reasons(self, rule: int) -> Sequence[Condition]:
        return self._rules[rule - 1][0]

    def expression(self, holds: Callable[[Condition], Sql], result: Callable[[int, Leaf], Sql]) -> Sql:
        *cases, (_, default) = (
            (list(map(holds, conditions)), result(number, leaf))
            for number, (conditions, leaf) in enumerate(self._rules, 1)
        )
        return tree_sql.first_holding(cases, default)

    def xml(self) -> XmlElement:
        root = etree.Element("CLASSIFICATION-RULES")
        tree_xml.write_target(self.target, root)
        for conditions, leaf in self._rules:
            rule = etree.SubElement(root, "RULE")
            if conditions:
                holder = etree.SubElement(rule, "CONDITION")
                holder = etree.SubElement(holder, "AND") if len(conditions) > 1 else holder
                for condition in conditions:
                    condition_xml.write_condition(condition, holder)
            tree_xml.write_leaf(self.target, leaf, rule)
        return root

    def pmml(self, writer: Pmml) -> str:
        return writer.rules(self._rules)


def read_tree(root: XmlElement) -> FlatTree:
    model = FlatTree(tree_xml.read_tree(root, condition_xml.read_condition))
    _ = model.parameters  # refuses one that has two types
    return model


def read_rules(root: XmlElement) -> RuleList:
    target, rules = tree_xml.read_target(root, regression=False), []
    for rule in (child for child in elements_in(root, None) if tag_of(child) != "CLASS-PARAM"):
        parts = elements_in(rule, None)
        if tag_of(rule) != "RULE" or list(map(tag_of, parts)) not in (["CONDITION", "CLASS"], ["CLASS"]):
            raise InputError("CLASSIFICATION-RULES holds RULE elements, each with a CONDITION and then a CLASS.")
        conditions = condition_xml.read_conditions(parts[0]) if len(parts) > 1 else []
        rules.append((conditions, tree_xml.read_leaf(target, parts[-1])))
    if not rules or rules[-1][0]:
        raise InputError('The last rule must be the default, without a CONDITION: <RULE><CLASS Value="…"/></RULE>.')
    model = RuleList(target, rules)
    _ = model.parameters
    return model


def _worded(target: Target, rules: Sequence[FlatRule]) -> list[Rule]:
    texts = conjunctions([conditions for conditions, _ in rules])
    return [leaf_rule(target, text, leaf) for text, (_, leaf) in zip(texts, rules, strict=True)]
