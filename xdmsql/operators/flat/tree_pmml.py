"""Trees and rule lists as a PMML TreeModel, in which the first child whose predicate holds is taken."""

from collections.abc import Sequence

from xdmsql.compile.classification.conditions import Condition, Value, date_text
from xdmsql.compile.units.typed_parameters import BOOLEAN, DATE, STRING, Parameter
from xdmsql.language.statement import XmlElement
from xdmsql.mining.trees.decision_tree import Fork, Leaf, Target
from xdmsql.mining.trees.tree_xml import number_text
from xdmsql.results.pmml import markup, pmml_document, pmml_element
from xdmsql.schema.names import unused

_OPERATORS = {"<=": "lessOrEqual", "<": "lessThan", ">=": "greaterOrEqual", ">": "greaterThan"}
_OPERATORS |= {"in": "equal", "not in": "notEqual", "missing": "isMissing", "present": "isNotMissing"}
_DAY = 86_400


class Pmml:
    def __init__(self, target: Target, parameters: Sequence[Parameter], conditions: Sequence[Condition]) -> None:
        self._target = target
        self._parameters = parameters
        dated = (one for one in conditions if one.parameter.type == DATE)
        self._timed = {one.parameter.name for one in dated if any(float(value) % _DAY for value in one.values)}

    def tree(self, root: Fork[Condition] | Leaf) -> str:
        return self._tree_document(self._node([], root), "binarySplit")

    def rules(self, rules: Sequence[tuple[Sequence[Condition], Leaf]]) -> str:
        leaves = (self._leaf(*rule) for rule in rules)
        return self._tree_document(pmml_element("Node", pmml_element("True"), *leaves), "multiSplit")

    def _node(self, conditions: Sequence[Condition], own: Fork[Condition] | Leaf) -> XmlElement:
        if isinstance(own, Leaf):
            return self._leaf(conditions, own)
        children = self._node([own.test], own.yes), self._node([], own.no)
        return pmml_element("Node", self._predicate(conditions), *children)

    def _tree_document(self, root: XmlElement, splits: str) -> str:
        return self._document("TreeModel", root, splitCharacteristic=splits, missingValueStrategy="none")

    def _document(self, tag: str, body: XmlElement, **attributes: str) -> str:
        """Write the document of one model, with its fields and outputs."""
        target, names = self._target, [parameter.name for parameter in self._parameters]
        name = unused(target.name, names)
        values = (pmml_element("Value", value=value) for value in target.classes)
        optype, kind = ("categorical", "string") if target.classes else ("continuous", "double")
        fields = [*map(self._field, self._parameters)]
        fields.append(pmml_element("DataField", *values, name=name, optype=optype, dataType=kind))
        used = [*(pmml_element("MiningField", name=one) for one in names)]
        used.append(pmml_element("MiningField", name=name, usageType="target"))
        predicted = unused(f"predicted_{name}", names)
        outputs = [pmml_element("OutputField", name=predicted, optype=optype, dataType=kind, feature="predictedValue")]
        share = {"optype": "continuous", "dataType": "double", "feature": "probability"}
        outputs += [
            pmml_element("OutputField", name=f"probability({one})", value=one, **share) for one in target.classes
        ]
        model = pmml_element(
            tag,
            pmml_element("MiningSchema", *used),
            pmml_element("Output", *outputs),
            body,
            functionName="classification" if target.classes else "regression",
            **attributes,
        )
        return "".join(pmml_document(f"Predicts {target.name}", fields, [markup(model)]))

    def _field(self, parameter: Parameter) -> XmlElement:
        dates = "dateTime" if parameter.name in self._timed else "date"
        kind = {STRING: "string", BOOLEAN: "boolean", DATE: dates}.get(parameter.type, "double")
        optype = "ordinal" if parameter.type == DATE else "continuous" if parameter.ordered else "categorical"
        return pmml_element("DataField", name=parameter.name, optype=optype, dataType=kind)

    def _leaf(self, conditions: Sequence[Condition], leaf: Leaf) -> XmlElement:
        target = self._target
        count = number_text(target.count(leaf.statistics)) if leaf.statistics else None
        shares = target.probabilities(leaf) if target.classes else ()
        counts = leaf.statistics if any(leaf.statistics) else shares
        distribution = (
            pmml_element("ScoreDistribution", value=name, recordCount=number_text(units), probability=share)
            for name, units, share in zip(target.classes, counts, shares, strict=False)
        )
        return pmml_element(
            "Node", self._predicate(conditions), *distribution, score=leaf.prediction, recordCount=count
        )

    def _predicate(self, conditions: Sequence[Condition]) -> XmlElement:
        return _compound("and", [self._test(one) for one in conditions]) if conditions else pmml_element("True")

    def _test(self, condition: Condition) -> XmlElement:
        name, op = condition.parameter.name, condition.op
        texts: list[str | None] = [self._value(condition.parameter, value) for value in condition.values]
        # Evaluators differ on how an array's texts are escaped, and not on these.
        each = [pmml_element("SimplePredicate", field=name, operator=_OPERATORS[op], value=t) for t in texts or [None]]
        test = _compound("and" if op == "not in" else "or", each)
        if condition.or_missing:
            return _compound("or", [pmml_element("SimplePredicate", field=name, operator="isMissing"), test])
        return test

    def _value(self, parameter: Parameter, value: Value) -> str:
        if isinstance(value, str) or parameter.type != DATE:
            return value if isinstance(value, str) else number_text(value)
        text = date_text(value)
        return text + "T00:00:00" if parameter.name in self._timed and "T" not in text else text


def _compound(operator: str, parts: Sequence[XmlElement]) -> XmlElement:
    return parts[0] if len(parts) == 1 else pmml_element("CompoundPredicate", *parts, booleanOperator=operator)
