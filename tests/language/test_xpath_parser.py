import pytest

from xdmsql.errors import InputError, LimitError
from xdmsql.language.xpath import AxisStep, Call, Constant, NameTest, Path, quoted
from xdmsql.language.xpath_parser import parse_xpath


def child(name):
    return Path(None, (AxisStep("child", NameTest(name)),))


@pytest.mark.parametrize(
    ("short", "long"),
    [
        ("//a/@b", "/descendant-or-self::node()/child::a/attribute::b"),
        ("./..", "self :: node ( ) / parent::node()"),
        ("a=b=c", "(a = b) = c"),
        ("-a|b", "-(a | b)"),
        ("1+2*3<4 or a and b", "((1 + (2 * 3)) < 4) or (a and b)"),
        ("a AND NOT(b)", "a and not(b)"),
        ("a or(b)", "a or b"),
        ("4div 2", "4 div 2"),
        ("a -b", "(a) - (b)"),
    ],
)
def test_spellings_of_one_expression(short, long):
    assert parse_xpath(short) == parse_xpath(long)


@pytest.mark.parametrize("name", ["a-b.c", "div", "or", "text", "node", "order", "größe", "価格・税", "சொல்", "€", "_1"])
def test_every_xml_name_is_a_name(name):
    assert parse_xpath(f"{name} div {name}") == Call("div", (child(name), child(name)))


def test_a_star_is_a_name_or_a_product():
    assert parse_xpath("* * *") == Call("*", (child(None), child(None)))


@pytest.mark.parametrize("text", ["plain", "it's", 'a "b"', "'a' \"b\""])
def test_quoted_text_parses_back(text):
    tree = parse_xpath(quoted(text))
    assert "".join(part.value for part in ([tree] if isinstance(tree, Constant) else tree.arguments)) == text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "ends too soon"),
        ("a[1", "ends too soon"),
        ("a == 1", "at character 4"),
        ("a = “x”", "at character 5"),
        ("chlid::a", "Did you mean child"),
        ("contain(a, 'b')", "Did you mean contains"),
        ("count()", "0 arguments, and it takes 1"),
        ("p:a", "undeclared prefix p"),
        ("a[. > $least]", "--set least=VALUE"),
    ],
)
def test_errors_name_the_cause(text, message):
    with pytest.raises(InputError, match=message):
        parse_xpath(text)


@pytest.mark.parametrize(
    "text",
    [
        "not(" * 2000 + "1" + ")" * 2000,
        "1" + "+1" * 2000,
        "a[" * 2000 + "a" + "]" * 2000,
        "a/" * 200 + "a",
        "a" * 100_001,
    ],
    ids=["calls", "sums", "predicates", "steps", "characters"],
)
def test_deep_and_long_expressions_are_refused(text):
    with pytest.raises(LimitError):
        parse_xpath(text)
