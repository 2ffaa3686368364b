"""The columns in which a model's prediction is shown, in classified data and in exported SQL."""

import re
from collections.abc import Sequence

from xdmsql.language.statement import Clause
from xdmsql.mining.class_spellings import shown_order
from xdmsql.operators.models import Model
from xdmsql.schema.layout import FLOAT, Column
from xdmsql.schema.names import sql_name, unused

# SQL's names drop signs, which would leave little to tell <=50K from >50K.
_SIGNS = {"<=": "le_", ">=": "ge_", "<": "lt_", ">": "gt_", "+": "plus", "-": "minus_"}
_SIGN = re.compile(r"[<>]=?|\+|^-")


def prediction_columns(model: Model, extension: Clause | None, before: Sequence[Column] = ()) -> list[Column]:
    """List a prediction's columns. A class keeps the one it had `before`, also if two have one name in SQL."""
    own = [Column("id", "bigint"), Column("unit", "text")]
    if model.is_timed:
        own.append(Column("time", "timestamp"))
    if model.classes:
        own += [Column("class", "text", "prediction"), Column("confidence", FLOAT)]
    else:
        own.append(Column("value", FLOAT, "prediction"))
    own.append(Column("rule", "integer"))
    known = [column.name for column in before if column.name.startswith("p_")]
    taken = taken_names(own, extension) | set(map(sql_name, known))
    numbers = {label: number for number, label in enumerate(model.classes)}
    names = {label: "p_" + _SIGN.sub(lambda sign: _SIGNS[sign[0]], label) for label in shown_order(model.classes)}
    for label, name in names.items():
        folded = sql_name(name)
        numbered = (old for old in known if re.fullmatch(re.escape(name) + r"_\d+", old) and old not in names.values())
        if old := name if name in known else next(numbered, None) if folded in taken else None:
            known.remove(name := old)
        else:
            taken.add(free := unused(folded, taken))
            name += free.removeprefix(folded)
        own.append(Column(name, FLOAT, f"p{numbers[label]}"))
    return own


def taken_names(own: Sequence[Column], extension: Clause | None) -> set[str]:
    """Give the SQL names that no other column may have."""
    return {sql_name(name) for name in (*(column.name for column in own), *([extension["Name"]] if extension else ()))}
