"""How features are shown, and a model over them, whose charts are those of its scorecard or trees."""

from xdmsql.errors import counted
from xdmsql.operators.boosting import charts as additive
from xdmsql.operators.boosting.additive_model import AdditiveModel
from xdmsql.operators.model_charts import importance, model_presentation
from xdmsql.operators.models import Model
from xdmsql.operators.relational.features.feature_model import FeatureModel
from xdmsql.results.drawing.markup import Child
from xdmsql.results.drawing.shared_charts import histogram, tally
from xdmsql.results.presentation import Presentation, Subject
from xdmsql.schema.layout import NUMBER_TYPES

_FEATURES_TO_CHOOSE_FROM, _MOST_DRAWN = 50, 6


def features_headline(subject: Subject) -> str:
    said = f"It has {counted(subject.count('definitions'), 'feature')} for {subject.noun.counted(subject.count())}."
    first = subject.complete(["words"], 1, table="definitions")
    return f"{said} The first is: {first[0]['words']}." if first else said


def spreads(subject: Subject) -> Child:
    """Draw how the first numeric features are spread. A category could be one person's, so it needs `with_data`."""
    columns = subject.tables[""].columns
    charts = []
    for feature in subject.complete(["name", "words"], _FEATURES_TO_CHOOSE_FROM, table="definitions"):
        name, words = feature["name"], feature["words"]
        if name in columns and columns[name][1] in NUMBER_TYPES:
            charts.append(histogram(words, name, "{units}"))
        elif name in columns and (subject.with_data or columns[name][1] == "boolean"):
            charts.append(tally(words, name))
    return [chart(subject) for chart in charts[:_MOST_DRAWN]]


def _points(model: Model) -> AdditiveModel:
    assert isinstance(model, FeatureModel)
    return model.points


FEATURES = Presentation([spreads], summary_tables=("definitions",), own_columns=2, headline=features_headline)
FEATURE_MODEL = model_presentation(
    importance,
    lambda model, noun: additive.points_by_range(_points(model), noun),
    headline=lambda model, noun: additive.headline(_points(model), noun),
    terms=additive.POINT_TERMS,
)
