"""What is declared of an option reaches Python's signatures and type checkers, and fits the grammars."""

import ast
import inspect
import re

import pytest

from xdmsql import Database, registry
from xdmsql.api import mining_api
from xdmsql.api.declared_methods import method_name
from xdmsql.operators.commands import LoadOptions, shortcut_named, shortcut_names
from xdmsql.operators.protocol import operator_named, operator_names

BUILT_IN = [one for one in map(shortcut_named, shortcut_names()) if one.main.__module__.startswith("xdmsql.")]
every_command = pytest.mark.parametrize("shortcut", BUILT_IN, ids=lambda shortcut: shortcut.name)


@pytest.fixture(scope="module")
def typed_methods():
    """The class whose annotated attributes a type checker takes for each method's keywords."""
    module, names = ast.parse(inspect.getsource(mining_api)), dict(vars(mining_api))
    (for_checkers,) = (node for node in module.body if isinstance(node, ast.If))
    exec(compile(ast.Module(for_checkers.body, []), "mining_api", "exec"), names)
    methods = re.findall(r"(\w+) = Items?Method\(lambda: (\w+)\)", inspect.getsource(mining_api))
    return {method: names[declaration] for method, declaration in methods}


def annotated(group):
    annotations = (one for base in group.__mro__ for one in vars(base).get("__annotations__", {}).items())
    return {name for name, annotation in annotations if "ClassVar" not in str(annotation)}


@every_command
def test_signatures_and_type_checkers_have_every_keyword(shortcut, typed_methods):
    name, declared = method_name(shortcut.name), {keyword for form in shortcut.forms for keyword in form.declared}
    _, *parameters = inspect.signature(getattr(Database, name)).parameters.values()
    assert {one.name for one in parameters if one.annotation is not one.empty} == declared
    assert annotated(typed_methods[name]) == declared


def test_load_has_every_keyword_and_no_other(db):
    assert set(inspect.signature(db.load).parameters) == annotated(LoadOptions) == set(LoadOptions.declared)
    with pytest.raises(TypeError, match="There is no option seperator"):
        db.load("sales.csv", seperator=";")


def test_only_the_methods_that_are_told_a_command_take_any_keyword():
    methods = {name: one for name, one in inspect.getmembers(Database, callable) if not name.startswith("_")}
    kinds = {
        name: [one.kind for one in inspect.signature(method).parameters.values()] for name, method in methods.items()
    }
    assert [name for name in methods if inspect.Parameter.VAR_KEYWORD in kinds[name]] == ["run_shortcut", "statement"]


@every_command
def test_the_forms_of_a_command_spell_a_shared_option_alike(shortcut):
    for form in shortcut.forms:
        for name in form.declared.keys() & shortcut.options.keys():
            own, shown = form.declared[name], shortcut.options[name]
            assert (own.syntax, own.spelling(name)) == (shown.syntax, shown.spelling(name)), (form, name)


def has_place(element, place):
    step, _, rest = place.partition("/")
    if step.startswith("@"):
        return step[1:] in [attribute.name for attribute in element.accepted]
    if step in ("", "text()"):
        return not step or element.has_text
    return any(
        has_place(child, rest) for child in element.children if {child.name, *child.aliases} & {*step.split("|")}
    )


def fits(element, option):
    """A place may start below the operator's element, as in the statements that `compare` nests."""
    return has_place(element, option.at or option.into) or any(fits(child, option) for child in element.children)


@every_command
def test_each_place_is_in_the_grammar(shortcut):
    for form in shortcut.forms:
        family = ".".join(form.__module__.split(".")[:3])
        own = [name for name in operator_names() if registry._targets("operators", name)[0].startswith(f"{family}.")]
        grammars = [operator_named(name).grammar for name in own]
        missing = [{name for name, one in form.declared.items() if not fits(grammar, one)} for grammar in grammars]
        # The operator that fits best is the command's. Only `mine rules` writes one of two.
        best = sorted(missing, key=len)[: 2 if shortcut.name == "mine rules" else 1]
        assert set.intersection(*best) == set(), form
