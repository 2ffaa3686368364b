"""How a statement's units are read, for every family that learns from or is applied to them.

`unit_fields` turns the chosen paths into untyped fields. `parameters` types those to learn from them, and
`known_parameters` to apply a model. `unit_names` says what a unit is called in a result, with `key_search`.
"""
