"""FOIL, ICL, Progol and ATRE: from a task to the covering loop, and from its theory to a model."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from functools import partial
from typing import Any

from xdmsql.compile.relational.atomsets import Atom, Atomset, Negation, variables
from xdmsql.compile.relational.background import Rule, strata_for
from xdmsql.compile.relational.relations import merged_rows
from xdmsql.errors import InputError, counted, did_you_mean, listed
from xdmsql.language.statement import Clause
from xdmsql.mining.score_advice import SCORE_ADVICE
from xdmsql.operators.protocol import Context
from xdmsql.operators.relational.bias.key_bias import MAX_LITERALS
from xdmsql.operators.relational.bias.modes import with_constants
from xdmsql.operators.relational.learning.candidate_modes import screened, with_telling_constants
from xdmsql.operators.relational.learning.class_sources import TRUTH_VALUES
from xdmsql.operators.relational.learning.task import Task
from xdmsql.operators.relational.logic.refinement import Bias
from xdmsql.operators.relational.models.decision_list import Decision, DecisionList
from xdmsql.operators.relational.rule_learning.atre import Atre
from xdmsql.operators.relational.rule_learning.body_space import renumbered
from xdmsql.operators.relational.rule_learning.bottom_clause import MAX_MATCHES
from xdmsql.operators.relational.rule_learning.covering_loop import cover
from xdmsql.operators.relational.rule_learning.foil import Foil
from xdmsql.operators.relational.rule_learning.icl import Icl
from xdmsql.operators.relational.rule_learning.progol import Progol
from xdmsql.operators.relational.rule_learning.strategy import Strategy
from xdmsql.operators.relational.rule_learning.theory import Theory
from xdmsql.operators.relational.rule_learning.training_examples import Concept, Training
from xdmsql.operators.relational.setting import Setting
from xdmsql.operators.relational.wording.clause_text import rule_text
from xdmsql.operators.tree_growth import time_budget
from xdmsql.schema.layout import EXAMPLE
from xdmsql.schema.names import sql_name, unused
from xdmsql.steps import Relation

_STRATEGIES: dict[str, type[Strategy]] = {"FOIL": Foil, "ICL": Icl, "PROGOL": Progol, "ATRE": Atre}
_LEFT_OVER = 0.2  # of the other classes, above which the commonest gets clauses too
_FEW_POSITIVES = 10  # below this, one of them is worth a clause
_FEW_FOR_ATRE = 50  # since a recursion may start from a single example


def learn_rules(task: Task, examples: Relation, method: Clause) -> DecisionList:
    """Learn a decision list with the strategy that METHOD names."""
    setting, context, strategy = task.setting, task.context, _strategy(task, method)
    is_cnf, budget = method.get("form") == "CNF", time_budget(method)
    training = Training(context.runner, task.engine, examples, len(task.classes), partial(_as_counted, setting))
    labels, spare = _labels(task, training, method)
    concepts = [_concept(training, label, method, complement=is_cnf) for label in labels]
    modes = with_telling_constants(task, setting.modes, examples, context.note)
    modes = screened(task, modes, examples, context.note, aggregates=False)
    bias = Bias(
        [mode for mode in with_constants(modes, task.engine) if mode.choices],
        setting.key_types,
        setting.bias.get("max-literals", MAX_LITERALS),
        identity=setting.identity,
    )
    if not bias.modes and not any(mode.most_constants for mode in setting.modes):
        raise InputError("The bias yields no test: the data has no constant for any mode.", setting.bias.place)
    most_facts = context.limit if _may_recurse(task, method) else None
    theory = Theory(training, bias, _predicates(task, [*labels, *spare]), most_facts)
    searches, cut_short = cover(training, concepts, strategy, theory, budget)
    left = sum(concept.uncovered.size for concept in concepts) / max(sum(c.positives.size for c in concepts), 1)
    # The others may only be what the commonest class is not.
    if spare and left > _LEFT_OVER and not is_cnf and not budget.stops():
        labels += spare
        concepts += (_concept(training, label, method, complement=False) for label in spare)
        more, more_cut_short = cover(training, concepts, strategy, theory, budget)
        searches, cut_short = searches + more, cut_short + more_cut_short
    _note_limits(context, training, strategy, theory, searches, cut_short)
    budget.note_stop(context.note)
    context.note(SCORE_ADVICE)
    rules = [(concept.label, training.as_counted(body)) for concept in concepts for body in theory.bodies(concept)]
    if is_cnf:
        rules = [(c.label, _none_of([body for own, body in rules if own == c.label], task)) for c in concepts]
    decisions = _decisions(task, training, [rule for rule in rules if rule[1]], labels)
    definitions = (rule_text(_example_first(rule, task), task.engine.relations) for rule in theory.definitions)
    return DecisionList.learned(task, decisions, "\n".join(definitions))


def _note_limits(
    context: Context, training: Training, strategy: Strategy, theory: Theory, searches: int, cut_short: int
) -> None:
    if cut_short:
        context.note(
            f"Warning: the search for a clause reached its limit of {counted(strategy.nodes, 'node')} in {cut_short} "
            f"of {counted(searches, 'round')}, so there may be better clauses. To search further, raise --nodes."
        )
    if training.past_recall:
        context.note(
            f"Some examples have more rows of {listed(sorted(training.past_recall))} than a bottom clause takes, "
            "so clauses were sought among the first only. To take more, raise the setting recall."
        )
    if training.past_matches:
        context.note(
            f"Some bodies with {listed(sorted(training.past_matches))} fit a bottom clause in over {MAX_MATCHES} ways, "
            "so their next literals were sought among the first only. To have fewer ways, lower the setting recall."
        )
    if not theory.rules:
        context.note(
            "Warning: no clause is good enough, so the model has only its default. Lower --accuracy or --min-cover."
        )


def _strategy(task: Task, method: Clause) -> Strategy:
    kind = _STRATEGIES[method["Name"]]
    settings: dict[str, Any] = {one.name: method[one.name] for one in fields(kind) if one.name in method.values}
    if "negation" in settings or method.get("form") == "CNF":  # a constraint's heads are negated in its violation
        settings["negation"] = settings.get("negation") != "NO"
    if most := task.setting.bias.get("max-conditions"):
        settings["conditions"] = most
    return kind(**settings)


def _as_counted(setting: Setting, body: Atomset) -> Atomset:
    """Add what object identity asks for. It goes by the setting's types, which lack the learned predicates."""
    if not setting.identity:
        return body
    known = tuple(one for one in body if not isinstance(one, Atom) or one.relation in setting.relations)
    return (*body, *setting.as_counted(known)[len(known) :])


def _may_recurse(task: Task, method: Clause) -> bool:
    if method.get("form") == "CNF":
        if method.get("recursion") == "YES":
            raise InputError("A theory in CNF cannot be recursive, since it would negate itself.", method.place)
        return False
    if task.timeline:
        if method.get("recursion") == "YES":
            raise InputError("Rules that are learned at moments cannot be recursive. Drop recursion.", method.place)
        return False
    is_relation = task.statement.find("TARGET") or len(set(task.setting.key.columns) - {EXAMPLE}) > 1
    return bool(method.get("recursion", "YES" if is_relation or method["Name"] == "ATRE" else "NO") == "YES")


def _background_class(task: Task) -> str | None:
    """Give the class of the individuals of which nothing is known, if there is one."""
    clause = task.statement.one("CLASS-PARAM")
    given: str | None = clause.get("otherwise")
    return TRUTH_VALUES[0] if task.classes == TRUTH_VALUES and "predicate" in clause.values else given


def _labels(task: Task, training: Training, method: Clause) -> tuple[list[int], list[int]]:
    """List the classes that get clauses, the rarest first, and any that the default may serve."""
    if (positive := method.get("positive")) is not None:
        exact = [label for label in task.classes if label == positive.strip()]
        alike = exact or [label for label in task.classes if label.casefold() == positive.strip().casefold()]
        if not alike:
            hint = did_you_mean(positive, task.classes)
            raise InputError(
                f"There are no positive examples: no individual has the class {positive}. "
                f"The classes are {listed(task.classes)}.{hint}",
                method.place,
            )
        return [task.classes.index(alike[0])], []
    # Of two classes of one size, true is the one to explain.
    in_order = training.classes[::-1] if task.classes == TRUTH_VALUES else training.classes
    labels = [one.number for one in sorted(in_order, key=lambda one: one.size) if one.size]
    if (rest := _background_class(task)) is not None:
        return [label for label in labels if task.classes[label] != rest], []
    return (labels, []) if method["Name"] == "ATRE" else (labels[:-1], labels[-1:])


def _concept(training: Training, label: int, method: Clause, *, complement: bool) -> Concept:
    """Make the concept of a class. In CNF, a class is learned as the ways of not belonging to it."""
    own, others = training.classes[label], training.united([one for one in training.classes if one.number != label])
    positives, negatives = (others, own) if complement else (own, others)
    least = 1 if positives.size < (_FEW_FOR_ATRE if method["Name"] == "ATRE" else _FEW_POSITIVES) else 2
    if least > 1:
        least = max(least, round(math.sqrt(positives.size) / 3), positives.size // 100)
    return Concept(label, positives, negatives, positives, method.get("min-cover", least))


def _predicates(task: Task, labels: Sequence[int]) -> Mapping[int, str]:
    """Name each learned predicate after its target, unless something else still needs that name."""
    setting = task.setting
    needed = {name for stratum in strata_for(setting.strata, [setting.key.relation]) for name in stratum.needs}
    hidden = task.barred.relations - needed - {setting.key.relation}
    taken = {sql_name(name) for name in setting.relations}
    names: dict[int, str] = {}
    for label in labels:
        own = task.name if task.classes[label] == TRUTH_VALUES[1] else task.classes[label]
        plain = sql_name(own) if own.isascii() and own[:1].isalpha() else f"class_{label + 1}"
        names[label] = own if own in hidden else unused(plain if plain not in taken else f"learned_{plain}", taken)
        taken.add(sql_name(names[label]))
    return names


def _none_of(bodies: Sequence[Atomset], task: Task) -> Atomset:
    """Negate each body, with variables of its own."""
    key_size = len(task.setting.key.columns)
    numbers: dict[tuple[int, int], int] = {}
    negations = []
    for at, body in enumerate(bodies):
        own = (variable for literal in body for variable in variables(literal) if variable >= key_size)
        apart = {variable: numbers.setdefault((at, variable), key_size + len(numbers)) for variable in own}
        negations.append(
            Negation(tuple(renumbered(literal, apart) for literal in merged_rows(body, task.setting.relations)))
        )
    return tuple(negations)


def _decisions(
    task: Task, training: Training, rules: Sequence[tuple[int, Atomset]], labels: Sequence[int]
) -> list[Decision]:
    """Order the rules so that the most accurate decides between classes, and add the default."""
    if len(labels) > 1:
        counts = training.count([body for _, body in rules], training.classes)
        laplace = {rule: (own[rule[0]] + 1) / (sum(own) + len(own)) for rule, own in zip(rules, counts, strict=True)}
        rules = sorted(rules, key=lambda rule: -laplace[rule])
    *decided, left = training.count_in_turn([*(body for _, body in rules), ()])
    likeliest = max(training.classes, key=lambda one: (left[one.number], one.number not in labels, one.size)).number
    rest = _background_class(task)
    default = rest if rest in task.classes and task.classes.index(rest) not in labels else task.classes[likeliest]
    decisions = [Decision(body, own, task.classes[label]) for (label, body), own in zip(rules, decided, strict=True)]
    # A last rule that only repeats a default without exceptions tells nothing.
    while decisions and decisions[-1].prediction == default and _is_pure(left) and _is_pure(decisions[-1].counts):
        left = tuple(own + rest for own, rest in zip(decisions.pop().counts, left, strict=True))
    return [*decisions, Decision((), left, default)]


def _is_pure(counts: Sequence[int]) -> bool:
    return sum(map(bool, counts)) == 1


def _example_first(rule: Rule, task: Task) -> Rule:
    """Renumber a rule as a background rule, in which the variable of a Prolog example is the first."""
    at = task.setting.example_at
    swap = {0: at, at: 0}
    head = tuple(swap.get(variable, variable) for variable in range(len(rule.head)))
    return replace(rule, head=head, body=tuple(renumbered(literal, swap) for literal in rule.body))
