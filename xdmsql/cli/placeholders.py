"""What --help shows for an option's value."""

import click

_BY_PLACEHOLDER = {
    "SHARE": "support confidence accuracy significance threshold cut test sample gain",
    "NUMBER": "count top bins folds seed nodes cells partners occurrences lookahead limit header_row lift "
    "radius fuzziness level_support",
    "FIELD": "group item body head label class_ id param ignore partition cluster feature stratify member level parent",
    "XPATH": "unit taxonomy_unit where body_where head_where old_where new_where having condition",
    "VALUE": "bar bar_body bar_head require require_body require_head",
    "NAME": "name test_name table schema method measure by criterion correction strength combine cost encoding",
    "ITEM": "taxonomy",
    "TABLE": "key",
}
_PLACEHOLDERS = {name: placeholder for placeholder, names in _BY_PLACEHOLDER.items() for name in names.split()}


def add_placeholders(command: click.Command) -> None:
    """Going by the options' names, so that one name reads the same in every family."""
    for option in command.params:
        if isinstance(option, click.Option) and not (option.metavar or option.is_flag):
            name = option.name or ""
            option.metavar = _PLACEHOLDERS.get(name, "NUMBER" if name.startswith(("min_", "max_")) else None)
