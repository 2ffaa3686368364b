"""MINE-FEATURES, which stores the examples with their features, and what each feature is."""

from collections.abc import Mapping, Sequence

from xdmsql.compile.relational.features import results
from xdmsql.compile.relational.features.definitions import Feature
from xdmsql.compile.relational.learning import decisions
from xdmsql.compile.relational.time.timeline import Timeline
from xdmsql.errors import InputError, LimitError, counted
from xdmsql.language.grammar import Element, output
from xdmsql.language.statement import Clause
from xdmsql.operators.models import Data
from xdmsql.operators.protocol import Context, Operator
from xdmsql.operators.relational.features.feature_model import signature_of
from xdmsql.operators.relational.features.feature_task import FeatureTask
from xdmsql.operators.relational.features.options import MineFeatures
from xdmsql.operators.relational.features.public_sql import query_writer
from xdmsql.operators.relational.features.wording import described
from xdmsql.operators.relational.grammar import EXAMPLES, SETTING
from xdmsql.operators.relational.models.signature import Signature
from xdmsql.results.kind import Bundle, Rows, flat_kind
from xdmsql.schema.layout import FLOAT, Column, Layout

MAX_FEATURES = 650  # so that a row fits a page, and a model a statement

FEATURE_ROWS = flat_kind("EXAMPLES", "EXAMPLE", {"unit": "text"})
DEFINITIONS = flat_kind("DEFINITIONS", "FEATURE", {"name": "text", "words": "text", "sql": "text"})
FEATURES_KIND = Bundle("FEATURES", "FEATURES", (FEATURE_ROWS, DEFINITIONS))

FEATURES = Element(
    "FEATURES",
    "The most features to keep, and the seed of the sample on which they are screened.",
    MineFeatures.grammar_attributes("FEATURES"),
    optional=True,
)


def mine_features(statement: Clause, context: Context) -> dict[str, Layout]:
    most, seed = most_features(statement), next((one.get("seed", 0) for one in statement.all("FEATURES")), 0)
    task = FeatureTask.read(Data(statement), context)
    setting, examples = task.setting, task.examples
    if not examples.table.rows:
        raise InputError(f"There are no examples, since {setting.key.relation} is empty.")
    task.source.refuse_shared_names(examples.table)
    regression = not task.source.classes(examples, None) if statement.find("CLASS-PARAM") else None
    chosen = task.chosen(task.training(None, regression), seed, most)
    texts = described(chosen, setting.key)
    features = {name: feature for (name, _), feature in zip(texts, chosen, strict=True)}
    own = [Column("id", "bigint"), Column("unit", decisions.unit_type(setting.key, setting.relations))]
    own += [Column("time", "timestamp")] if examples.is_timed else []
    own += [] if regression is None else [Column("class", FLOAT if regression else "text")]
    rows = context.runner.store(results.feature_table(task.tables(examples.table).joined(chosen), own, features))
    context.note(f"Computed {counted(len(chosen), 'feature')} for {counted(rows.rows, 'example')}.")
    kind = FEATURE_ROWS.with_columns([*own, *(Column(name, results.column_type(f)) for name, f in features.items())])
    listing = DEFINITIONS.filled(context.runner, definitions(features, texts, *signature_of(chosen, setting)))
    return {statement.one("OUTPUT")["Name"]: FEATURES_KIND.layout(kind.layout(rows), listing)}


def most_features(statement: Clause) -> int | None:
    clause = statement.find("FEATURES")
    if clause and clause.get("count", 0) > MAX_FEATURES:
        raise LimitError(f"There can be at most {MAX_FEATURES} features. Lower --max-features.", clause.place)
    return clause.get("count") if clause else None


def definitions(
    features: Mapping[str, Feature], texts: Sequence[tuple[str, str]], signature: Signature, timeline: Timeline | None
) -> Rows:
    """List each feature's name, its words, and the query that computes it alone."""
    query = query_writer(signature, timeline)
    return [(name, words, str(query({name: features[name]}))) for name, words in texts]


MINE_FEATURES = Operator(
    Element(
        "MINE-FEATURES",
        "Gives each individual, at each of its moments, aggregates of the rows that the keys lead to.",
        children=(*SETTING, *EXAMPLES, FEATURES, output()),
    ),
    mine_features,
    """
    <MINE-FEATURES>
      <SOURCE item="purchases"/>
      <KEY relation="purchases" column="receipt"/>
      <OUTPUT Name="receipt features"/>
    </MINE-FEATURES>
    """,
)
