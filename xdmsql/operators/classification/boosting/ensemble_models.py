"""Making the model of an ensemble that was fitted, or read from XML."""

from xdmsql.language.statement import XmlElement
from xdmsql.operators.classification.boosting.additive_model import AdditiveModel
from xdmsql.operators.classification.boosting.boosted_model import BoostedModel
from xdmsql.operators.classification.boosting.ensemble import Ensemble, Scorecard
from xdmsql.operators.classification.boosting.ensemble_xml import read_ensemble
from xdmsql.operators.classification.boosting.scorecard_model import ScorecardModel
from xdmsql.operators.classification.boosting.simplification import simplified


def fitted_model(ensemble: Ensemble) -> AdditiveModel:
    return _model(simplified(ensemble))


def read_additive(root: XmlElement) -> AdditiveModel:
    return _model(read_ensemble(root))


def _model(ensemble: Ensemble) -> AdditiveModel:
    return ScorecardModel(ensemble) if isinstance(ensemble, Scorecard) else BoostedModel(ensemble)
