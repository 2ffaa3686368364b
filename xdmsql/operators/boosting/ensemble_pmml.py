"""Scorecards and boosted trees as PMML: a model for each score, chained to one that makes probabilities of them."""

from collections.abc import Sequence

from xdmsql.compile.classification.conditions import Condition
from xdmsql.language.statement import XmlElement
from xdmsql.mining.trees.decision_tree import Fork, Leaf
from xdmsql.operators.flat.tree_pmml import Pmml
from xdmsql.results.pmml import pmml_element
from xdmsql.schema.names import unused

Attributes = Sequence[tuple[Condition | None, float]]  # of which the first that holds counts, and None always holds


class EnsemblePmml(Pmml):
    def scorecard_score(self, base: float, characteristics: Sequence[Attributes]) -> XmlElement:
        """Write one score as a Scorecard."""

        def characteristic(attributes: Attributes) -> XmlElement:
            rows = (
                pmml_element("Attribute", self._predicate([test] if test else []), partialScore=points)
                for test, points in attributes
            )
            return pmml_element("Characteristic", *rows, name=attributes[0][0] and attributes[0][0].parameter.name)

        body = pmml_element("Characteristics", *map(characteristic, characteristics or [[(None, 0.0)]]))
        return self._part("Scorecard", body, initialScore=repr(base), useReasonCodes="false")

    def trees_score(self, base: float, trees: Sequence[Fork[Condition] | Leaf]) -> XmlElement:
        """Write one score as the sum of trees, of which the first is the base."""
        models = [
            self._part(
                "TreeModel", self._node([], root), splitCharacteristic="binarySplit", missingValueStrategy="none"
            )
            for root in (Leaf(base), *trees)
        ]
        return self._part("MiningModel", _segmentation("sum", models))

    def chained(self, scores: Sequence[XmlElement]) -> str:
        """Write the document that predicts from these scores."""
        classes = self._target.classes
        if not classes:
            (score,) = scores
            attributes = {str(name): str(value) for name, value in score.items() if name != "functionName"}
            return self._document(str(score.tag), score[-1], **attributes)
        taken = {self._target.name, *(one.name for one in self._parameters)}
        names = [unused(f"score({name})", taken) for name in classes[-len(scores) :]]
        for name, score in zip(names, scores, strict=True):
            field = pmml_element(
                "OutputField", name=name, optype="continuous", dataType="double", isFinalResult="false"
            )
            score.insert(1, pmml_element("Output", field))
        terms = [[pmml_element("NumericPredictor", name=name, coefficient=1)] for name in names]
        tables = (
            pmml_element("RegressionTable", *own, intercept=0, targetCategory=name)
            for name, own in zip(classes, [[], *terms][-len(classes) :], strict=True)
        )
        target = unused(self._target.name, [one.name for one in self._parameters])
        fields = [pmml_element("MiningField", name=name) for name in names]
        schema = pmml_element("MiningSchema", *fields, pmml_element("MiningField", name=target, usageType="target"))
        last = pmml_element(
            "RegressionModel", schema, *tables, functionName="classification", normalizationMethod="softmax"
        )
        return self._document("MiningModel", _segmentation("modelChain", [*scores, last]))

    def _part(self, tag: str, body: XmlElement, **attributes: str) -> XmlElement:
        """Write a model that gives a number, and declares the fields that it tests."""
        tested = dict.fromkeys(one.get("field") for one in body.iter("SimplePredicate"))
        schema = pmml_element("MiningSchema", *(pmml_element("MiningField", name=name) for name in tested))
        if not tested:  # a schema may not be empty
            target = unused(self._target.name, [one.name for one in self._parameters])
            schema.append(pmml_element("MiningField", name=target, usageType="supplementary"))
        return pmml_element(tag, schema, body, functionName="regression", **attributes)

    def _leaf(self, conditions: Sequence[Condition], leaf: Leaf) -> XmlElement:
        count = leaf.statistics[0] if leaf.statistics else None
        return pmml_element("Node", self._predicate(conditions), score=leaf.prediction, recordCount=count)


def _segmentation(method: str, models: Sequence[XmlElement]) -> XmlElement:
    segments = (pmml_element("Segment", pmml_element("True"), one, id=n) for n, one in enumerate(models, 1))
    return pmml_element("Segmentation", *segments, multipleModelMethod=method)
