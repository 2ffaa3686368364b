"""EVALUATE-CLASSIFICATION, which scores a model on labelled units or by cross-validation."""

from dataclasses import replace

from xdmsql.compile import time_splits
from xdmsql.compile.evaluation import fold_dealing, outcome_counts
from xdmsql.errors import InputError, LimitError, counted, listed, located
from xdmsql.language.grammar import Attribute, Element, output
from xdmsql.language.statement import Clause
from xdmsql.language.values import COUNT, XPATH
from xdmsql.mining.class_spellings import respellings
from xdmsql.operators.evaluation.applied_model import MODEL_AND_DATA, Applied, applied
from xdmsql.operators.evaluation.campaign import planned_campaign
from xdmsql.operators.evaluation.classify import TEST_CLASSIFICATION
from xdmsql.operators.evaluation.findings import Findings, Metric
from xdmsql.operators.evaluation.metrics import class_findings, class_sizes, confusion, regression_findings
from xdmsql.operators.evaluation.options import Evaluate
from xdmsql.operators.models import APPLIED_MOMENT, Data, Examples, Model, TimedExamples
from xdmsql.operators.protocol import Context, Operator
from xdmsql.schema.layout import Layout
from xdmsql.steps import Relation, Sql, Step, union_of

MAX_FOLDS = 1000
MAX_CLASSES = 10_000

Outcomes = list[tuple[Model, Relation]]  # each model, and its `outcome_counts.outcomes`
Fold = tuple[str, Step, Step]  # its name, and the steps that list the ids to learn from and to test


def evaluate(statement: Clause, context: Context) -> dict[str, Layout]:
    use, folds, runner = applied(statement, context, labelled=True), statement.find("FOLDS"), context.runner
    if not any(clause.name == "CLASS-PARAM" for clause in use.statement.walk()) and not use.is_derived:
        raise InputError(f"'{use.name}' has no derivation that says where the class is. Give CLASS-PARAM, or --class.")
    if (campaign := statement.find("CAMPAIGN")) and not use.model.classes:
        options = "--positive, --top and --threshold (CAMPAIGN)"
        raise InputError(f"'{use.name}' predicts numbers, and {options} need classes. Leave them out.", campaign.place)
    overall: list[Metric] = []
    if folds:
        outcomes = _cross_validated(use, folds, context)
        overall.append(Metric("folds", None, len(outcomes)))
    else:
        with use.model.scores(Data(use.statement), context.aside(notes=True)) as scores:
            by_time = runner.run(time_splits.scored(scores.query)) if _has_dated_classes(use) else None
            each, counts = (union_of([by_time]), None) if by_time else (scores.query, scores.counts)
            counting = outcome_counts.outcomes(each, len(use.model.classes), counts)
            outcomes = [(use.model, runner.run(runner.with_workers(counting)))]
        warning = _training_warning(statement, context, use.name)
        if warning := _overlap_warning(use, by_time, context) if by_time else warning:
            context.note(warning)
            overall.append(Metric("on_training_data", None, 1))
    pooled = outcome_counts.pooled([(model.classes, table) for model, table in outcomes])
    labelled = _count_labelled(context, pooled)
    if use.model.classes:
        learned = {name for model, _ in outcomes for name in model.classes}
        findings = _of_classifier(statement, context, use, pooled, learned)
    else:
        findings = regression_findings(runner, pooled, labelled)
    if findings.doubt:
        context.note(f"Warning: {findings.doubt}.")
    findings.metrics += [Metric("count", None, labelled), *overall]
    return {statement.one("OUTPUT")["Name"]: findings.stored(runner)}


def _of_classifier(statement: Clause, context: Context, use: Applied, outcomes: Sql, learned: set[str]) -> Findings:
    cells = confusion(context.runner, outcomes, MAX_CLASSES)
    if spellings := respellings((actual for actual, _, _ in cells), learned):
        outcomes = outcome_counts.respelled(outcomes, spellings)
        cells = confusion(context.runner, outcomes, MAX_CLASSES)
    # Each fold learns its own classes, whichever the stored model has.
    if not statement.find("FOLDS"):
        _check_classes(use, context, {actual for actual, _, _ in cells})
    wanted = statement.find("CAMPAIGN") or Clause("CAMPAIGN", {}, (), statement.place)
    if "true" in learned and any("predict" in clause.values for clause in use.statement.all("CLASS-PARAM")):
        wanted = replace(wanted, values={"positive": "true", **wanted.values})
    campaign = planned_campaign(wanted, context, learned, class_sizes(cells))
    return class_findings(context.runner, outcomes, cells, campaign, use.model.class_weights)


def _cross_validated(use: Applied, folds: Clause, context: Context) -> Outcomes:
    if not use.is_derived:
        raise InputError(f"'{use.name}' has no derivation to learn it again by. Leave out the folds.", folds.place)
    runner = context.runner
    if any(clause.values for clause in use.statement.all(APPLIED_MOMENT)):
        raise InputError("Folds learn again at the model's own moments. Leave out --at and --until.", folds.place)
    examples = use.kind.examples(Data(use.statement, fold=folds.get("select")), context.aside(notes=False))
    labelled = _count_labelled(context, outcome_counts.each_once(examples.units))
    if (count := folds.get("count")) and not 2 <= count <= min(labelled, MAX_FOLDS):
        most = f"{min(labelled, MAX_FOLDS):,}"
        raise InputError(f"With {counted(labelled, 'unit')} there can be 2 to {most} folds.", folds.place)
    parts = _parts_in_time(examples, count, context) if count else []
    outcomes: Outcomes = []
    for name, training, testing in parts or _dealt_parts(use, examples.units, folds, context):
        with located(None, f"Without the fold {name}:"):
            model = examples.learn(runner.run(training))
        scores = examples.scores(model, runner.run(testing))
        counting = outcome_counts.outcomes(scores.query, len(model.classes), scores.counts)
        outcomes.append((model, runner.run(counting)))
    context.note(
        f"Learned again on each of {counted(len(outcomes), 'fold')}. The scores pool the units that were held out."
    )
    return outcomes


def _parts_in_time(examples: Examples, count: int, context: Context) -> list[Fold]:
    """Cut examples that have moments into consecutive folds, each learned from what was known before it."""
    splits = examples.examples.splits(count, share=count / (count + 1)) if isinstance(examples, TimedExamples) else []
    if splits and splits[0].in_time:
        fewer = f" The moments allow only {counted(len(splits), 'fold')}." if len(splits) < count else ""
        context.note(
            f"The folds follow each other in time, and learn only from classes that were known by then.{fewer}"
        )
    elif splits:
        context.note("No class was known before a later moment, so the folds part the individuals, and not the time.")
    sides = ((time_splits.part_of(examples.units, side) for side in (one.training, one.testing)) for one in splits)
    return [(str(number), training, testing) for number, (training, testing) in enumerate(sides, 1)]


def _dealt_parts(use: Applied, units: Relation, folds: Clause, context: Context) -> list[Fold]:
    """Draw the folds, or take those that a value names."""
    runner = context.runner
    if count := folds.get("count"):
        seed = folds.get("seed", Evaluate.seed)
        step = fold_dealing.drawn_folds(units, count, seed, stratified=bool(use.model.classes))
    else:
        step = fold_dealing.given_folds(units)
    if use.model.is_timed:
        context.note("Warning: these folds ignore time, so a fold is learned from later examples too. Give a number.")
    dealt = runner.run(step)
    names = [name for (name,) in runner.fetch(fold_dealing.fold_names(dealt, MAX_FOLDS + 1))]
    if None in names or len(names) < 2:
        raise InputError("FOLDS must give every unit a fold, and there must be two or more.", folds.place)
    if len(names) > MAX_FOLDS:
        raise LimitError(f"FOLDS gives over {MAX_FOLDS:,} folds. Choose a value that many units share.", folds.place)
    return [
        (name, fold_dealing.fold_part(dealt, name, False), fold_dealing.fold_part(dealt, name, True)) for name in names
    ]


def _count_labelled(context: Context, outcomes: Sql) -> int:
    """Count the units that have a class, and tell of the others."""
    ((labelled, unlabelled),) = context.runner.fetch(outcome_counts.labelled_counts(outcomes))
    if not labelled:
        raise InputError("No unit has a class, so the score would be empty. Check the unit and CLASS-PARAM.")
    if unlabelled:
        context.note(f"Left out {counted(unlabelled, 'unit')} without a class.")
    return int(labelled)


def _check_classes(use: Applied, context: Context, actual: set[str]) -> None:
    known = use.model.classes
    if unknown := sorted(actual - set(known)):
        if len(unknown) == len(actual):
            raise InputError(
                f"The data has the classes {listed(unknown)}, and '{use.name}' has {listed(known)}. Spell them alike."
            )
        context.note(f"Warning: '{use.name}' does not know {listed(unknown)}, so those units count as errors.")


def _has_dated_classes(use: Applied) -> bool:
    """Tell whether each moment has classes of its own, so that later examples are new even for the same units."""
    given = next((clause.values for clause in use.statement.walk() if clause.name == "CLASS-PARAM"), {})
    is_at = any("at" in clause.values for clause in use.statement.all("MOMENT"))
    return use.model.is_timed and ("predict" in given or ("item" in given and not is_at))


def _overlap_warning(use: Applied, scores: Relation, context: Context) -> str | None:
    """Warn of examples from the time that the model learned from, or note that there are none."""
    until = use.model.timeline and use.model.timeline.learned_until
    if not until or not scores.rows:
        return None
    ((early, first, last),) = context.runner.fetch(time_splits.earlier_than(scores, until))
    start, end, learned = (f"{time:%Y-%m-%d %H:%M}".removesuffix(" 00:00") for time in (first, last, until))
    times = f"The examples are {f'at {start}' if start == end else f'from {start} to {end}'}"
    if not early:
        context.note(f"{times}. None overlaps the training data, which ends at {learned}.")
        return None
    share = "They overlap" if early == scores.rows else f"{early:,} of them overlap"
    return (
        f"Warning: {times.lower()}. {share} the training data, which ends at {learned}, so this score flatters "
        f"'{use.name}'. Use folds, or learn it with an earlier --until."
    )


def _training_warning(statement: Clause, context: Context, name: str) -> str | None:
    (model,) = context.items(statement.one("CLASSIFICATION-MODEL"))
    training, tested = context.state.inputs(model)[:1], context.items(statement.one("SOURCE"))
    advice = "Use other data, or folds."
    if training == tested:
        return f"Warning: this is a score on the item that '{name}' was trained on, so it flatters the model. {advice}"
    for parts, wholes in ((training, tested), (tested, training)):
        if set(wholes) & set(context.state.with_ancestors(parts)):
            return f"Warning: this score includes data that '{name}' was trained on, so it flatters the model. {advice}"
    return None


EVALUATE_CLASSIFICATION = Operator(
    Element(
        "EVALUATE-CLASSIFICATION",
        "Scores a model on units whose class is known, or by cross-validation.",
        children=(
            *MODEL_AND_DATA,
            Element(
                "FOLDS",
                "Learn again on all but one fold, for each: so many stratified ones, or those that a value names.",
                (Attribute("count", COUNT), Attribute("select", XPATH), *Evaluate.grammar_attributes("FOLDS")),
                optional=True,
                one_of=("count", "select"),
            ),
            Element(
                "CAMPAIGN",
                "The class of interest, and the top share or least probability by which its units would be chosen.",
                Evaluate.grammar_attributes("CAMPAIGN"),
                optional=True,
            ),
            output(),
        ),
    ),
    evaluate,
    TEST_CLASSIFICATION.example.replace("TEST-", "EVALUATE-").replace(
        '<OUTPUT Name="classified"/>', '<FOLDS count="2"/>\n          <OUTPUT Name="score"/>'
    ),
)
