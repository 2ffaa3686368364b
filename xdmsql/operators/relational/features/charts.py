"""The charts of a model over features, which are those of its scorecard or trees."""

from xdmsql.operators.boosting.charts import points_by_range
from xdmsql.operators.model_charts import importance, model_presentation
from xdmsql.operators.models import Model
from xdmsql.operators.relational.features.feature_model import FeatureModel
from xdmsql.results.drawing.markup import Child


def _points(model: Model) -> Child:
    assert isinstance(model, FeatureModel)
    return points_by_range(model.points)


FEATURE_MODEL = model_presentation(importance, _points)
