"""Making the model of an ensemble that was fitted, or read from XML."""

from xdmsql.language.statement import XmlElement
from xdmsql.operators.boosting.additive_model import AdditiveModel
from xdmsql.operators.boosting.boosted_model import BoostedModel
from xdmsql.operators.boosting.ensemble import Ensemble, Scorecard
from xdmsql.operators.boosting.ensemble_xml import read_ensemble
from xdmsql.operators.boosting.scorecard_model import ScorecardModel
from xdmsql.operators.boosting.simplification import simplified


def fitted_model(ensemble: Ensemble) -> AdditiveModel:
    return _model(simplified(ensemble))


def read_additive(root: XmlElement) -> AdditiveModel:
    return _model(read_ensemble(root))


def _model(ensemble: Ensemble) -> AdditiveModel:
    return ScorecardModel(ensemble) if isinstance(ensemble, Scorecard) else BoostedModel(ensemble)
