"""XPath over real documents, against lxml."""

import pytest
from lxml import etree

from tests.compile.xpath_oracle import AXES, assert_agrees
from xdmsql.language.xpath_parser import ARGUMENT_COUNTS

pytestmark = pytest.mark.sql_heavy

NAMESPACES = {
    "a": "http://www.w3.org/2005/Atom",
    "g": "http://www.topografix.com/GPX/1/0",
    "s": "http://www.w3.org/2000/svg",
    "t": "http://www.tei-c.org/ns/1.0",
    "x": "http://www.w3.org/1999/xlink",
    "xs": "http://www.w3.org/2001/XMLSchema",
    "c": "http://purl.org/net/xbiblio/csl",
}


def cases(text):
    return [case.strip() for line in text.strip().splitlines() for case in line.split(" ; ")]


def on_every_axis(*templates):
    return [template.format(axis) for template in templates for axis in AXES]


CASES = {
    "shakespeare/comedy_of_errors.xml": cases("""
        TITLE ; /PLAY/ACT/TITLE ; //SCENE[1]/TITLE ; (//SCENE)[last()]/TITLE ; //SPEECH[count(LINE) > 20]/SPEAKER
        //SPEECH[SPEAKER = 'AEGEON'][2]/LINE[1] ; //SPEECH[2][SPEAKER = 'AEGEON']/LINE[last()] ; //LINE[STAGEDIR]
        //LINE/STAGEDIR/following-sibling::text() ; //STAGEDIR/following-sibling::*[1]/SPEAKER ; count(//node())
        //SCENE/SPEECH[position() = last() - 1]/SPEAKER ; //PERSONA | //GRPDESCR | ACT/TITLE ; string-length(/)
        //SPEECH[SPEAKER = preceding-sibling::SPEECH[2]/SPEAKER]/LINE[1] ; ACT[3]//LINE[contains(., 'love')]
        //SCENE[not(SPEECH/SPEAKER = 'ADRIANA')]/TITLE ; count(//SPEECH[SPEAKER = //PERSONA]) ; count(//text())
        //STAGEDIR[starts-with(., 'Exit')]/preceding::SPEAKER[1] ; count(//LINE) div count(//SPEECH)
        //SCENE[count(SPEECH) > count(../SCENE[1]/SPEECH)]/TITLE ; (//LINE)[position() mod 400 = 0]
        //PGROUP/PERSONA[last()]/preceding-sibling::node()[position() <= 2] ; count(//SPEAKER/../..)
    """)
    + on_every_axis("count(ACT[2]/SCENE[2]/SPEECH[5]/{}::node())", "name(ACT[4]/SCENE[1]/{}::*[2])"),
    "httpd-manual/mod_actions.xml": cases("""
        /comment() ; /processing-instruction() ; /processing-instruction('xml-stylesheet') ; count(/node())
        name(/processing-instruction()) ; /processing-instruction('other') ; //comment()[1]/following-sibling::*/name
        //p/text()[2] ; //p/node()[last()] ; normalize-space(summary/p[1]) ; //directive/@module ; //@* ; / ; . ; ..
        //p[code][directive] ; //p/*[1][self::code] ; //code/ancestor::*[last()]/@metafile ; //@module/../text()
        //text()[contains(., 'CGI')]/.. ; //@module/ancestor::p ; count(//@*/self::node()) ; count(//@*/self::*)
        //p//text()[normalize-space()][1] ; (//code | //var | //comment())[position() < 5] ; count(//@*/*)
        preceding-sibling::node() ; count(//text()/descendant-or-self::node()) ; count(//@*/ancestor-or-self::node())
    """)
    + on_every_axis("//code/{}::text()[1]", "(//p/text())[5]/{}::node()", "//directive/{}::*[last()]"),
    "httpd-manual/mod_actions.ja.xml": cases("""
        string-length(description) ; substring(description, 3, 7) ; translate(description, 'のを', '_')
        //p[contains(., 'スクリプト')] ; substring-before(description, 'CGI') ; substring-after(description, 'CGI')
    """),
    "gpx/route.gpx": cases("""
        sum(//@lat) ; sum(//@lon) div count(//g:rtept) ; //g:rtept[@lat > 45.279]/g:name ; number(@version)
        //g:rtept[not(@lat < ../g:rtept/@lat)]/g:name ; //g:rtept[not(@lon > //@lon)]/g:name ; sum(//g:name)
        //g:rtept[@lat >= following-sibling::*[1]/@lat]/@lat ; //@lon[. <= 13.73] ; round(//@lat * 1000)
        floor(-//@lon) ; ceiling(//@lon) ; //g:rtept[round(@lon * 100) mod 2 = 1]/g:name ; //@lat != //@lat
        namespace-uri() ; namespace-uri(@*[contains(name(), ':')]) ; local-name(@*[2]) ; name(@*[2]) ; count(g:*)
        count(namespace::*) ; namespace::xsi ; name(namespace::xsi) ; count(//namespace::xml) ; //@lat < //@lon
        count(namespace::*/..) ; //g:rtept[number(substring(g:name, 2)) = position()][last()]/@lon ; 14 > //@lon
    """),
    "atom/lucene-news.xml": cases("""
        a:entry/a:title ; a:entry[1]/a:link/@href ; //a:link[@rel = 'self']/@href ; a:entry[a:summary]/a:id
        a:entry[substring(a:updated, 1, 4) > 2010]/a:title ; concat(a:title, ' / ', count(a:entry), ' / ', true())
        a:entry[a:updated = a:published]/a:id ; a:entry[last()]/*[local-name() = 'author'] ; boolean(a:entry[99])
        a:entry[a:updated = ../a:updated]/a:title ; //*[not(node())]/@* ; a:entry/@* ; a:entry[a:id != ../a:id]/a:id
    """),
    "svg/batikLogo.svg": cases("""
        //@x:href ; //*[@x:*]/@* ; //s:glyph/@unicode ; //s:g[s:g]//@id ; count(//s:g//s:g) ; count(//s:*/@*[2])
        name((//@x:href)[1]) ; namespace-uri((//@x:href)[1]) ; //*[@id = substring(//@x:href, 2)]/@id
        //*[count(@*) > 4]/@*[last()] ; //*[count(ancestor::*) = 3][1]/@* ; //comment()[string-length() < 80]
    """)
    + on_every_axis("//s:g/{}::s:*[@id]/@id"),
    "tei/chekhov-tragik-ponevole.xml": cases("""
        lang('ru') ; lang('RUS') ; lang('en') ; count(//*[lang('ru')]) ; count(//text()[lang('rus')]) ; //@xml:lang
        //*[lang('de')] ; //@xml:id ; id(//t:person/@xml:id)/t:persName ; id(substring(//t:sp/@who, 2))/@sex
        //t:sp[id(substring(@who, 2))/@sex = 'MALE'][3]/t:speaker ; count(id('nobody')) ; //t:sp[t:stage]/@who
        //t:sp[not(@who = preceding::t:sp/@who)]/@who ; //t:stage/ancestor::*[1]/@who ; count(//@*[lang('en')])
    """),
    "csl-locale/locales-de-AT.xml": cases("""
        lang('de') ; lang('de-at') ; lang('d') ; lang('de-DE') ; //c:term[@name = 'page'][not(@form)]/c:multiple
        //c:term[c:single = c:multiple]/@name ; //c:term[starts-with(@name, 'month-') and @form = 'short']
        //comment()/following-sibling::*[1]/@name ; //c:term[@form or c:single][position() > last() - 3]/@name
    """),
    "xsd/surefire-test-report.xsd": cases("""
        //xs:element/@name ; //xs:element[.//xs:element]/@name ; //xs:attribute[@use = 'required']/../../@name
        count(//xs:element//xs:element) ; //xs:element[@minOccurs = 0][@maxOccurs != 1]/@name ; sum(//@minOccurs)
        //xs:sequence/*[last()]/@name ; /descendant::xs:element[3]/@name ; //xs:element[3]/@name ; name(*)
        //xs:attribute/ancestor::xs:element[2]/@name ; (//xs:attribute/ancestor::xs:element)[2]/@name
    """),
    "jats/journal.pmed.0030205.xml": cases("""
        //article-title ; //contrib//surname ; //ref[@id = //xref/@rid]/label ; //pub-date[year > 2000]/@pub-type
        //p[italic or xref]/text()[1] ; //xref/preceding-sibling::text()[1] ; sum(//pub-date/*) ; //year | //month
    """),
    "mondial/mondial.xml": cases("""
        id('D')/name ; id('F  D CH')/@area ; id(id('CH')/border/@country)/name[1] ; id(country[1]/@capital)/name
        country[@area > 5000000]/name[1] ; count(//city[population > 1000000]) ; count(id(country/@memberships))
        country[id(@capital)/elevation > 2000]/@car_code ; sum(country/@area)
        count(country[1]//city[@id = /*/country/@capital])
    """),
    "rss/agrove.xml": cases("""
        1 + 2 * 3 ; 7 div 2 ; 7 mod 3 ; -7 mod 3 ; 7 mod -3 ; 5.5 mod 2 ; 1 mod 0 ; 9007199254740990 mod 7 ; - - 2
        1 div 0 ; -1 div 0 ; 0 div 0 ; 1 div -0 ; 1 div round(-0.2) ; 1 div 0 - 1 div 0 ; 1 mod (1 div 0) ; 3 - 2 - 1
        round(2.5) ; round(-2.5) ; round(0 div 0) ; floor(1 div 0) ; number('') ; number(' 12 ') ; number('1 2')
        number('1-') ; number('.5') ; number('5.') ; number('Infinity') ; number(true()) ; string(1 div 0)
        string(0 div 0) ; string(-0) ; string(12.50) ; string(1 = 1) ; string(100000) ; 1 = 1 = 1 ; 3 > 2 > 1
        0 div 0 = 0 div 0 ; 0 div 0 != 0 div 0 ; '1' = 1.0 ; '1' = '1.0' ; true() = 'x' ; false() = '' ; not(0 div 0)
        true() > false() ; boolean('false') ; 1 or 0 and 0 ; channel = true() ; channel[9] = false() ; @version = 2
        substring('12345', 1.5, 2.6) ; substring('12345', 0, 3) ; substring('12345', 0 div 0, 3)
        substring('12345', 1, 0 div 0) ; substring('12345', -42, 1 div 0) ; substring('12345', -1 div 0, 1 div 0)
        substring(channel/title, 99999999999) ; substring(channel/title, 2, 99999999999) ; substring('', 0, 5)
        substring-before('a/b', '') ; substring-after('a/b', '') ; substring-after('a/b', 'x') ; contains('', '')
        translate('--aaa--', 'abc-', 'ABC') ; translate('aba', 'aa', 'xy') ; normalize-space('  a   b ')
        starts-with('100%', '_') ; concat("it's", '\\', '{0}', '%s') ; channel/*[0] ; channel/*[1.5] ; channel/*['x']
    """),
}


@pytest.mark.parametrize("file", CASES)
def test_expressions_agree_with_lxml(module_db, shared, subtests, file):
    path = shared / "data/xml" / file
    item = module_db.load(path)
    root = etree.parse(path, etree.XMLParser(load_dtd="mondial" in file)).getroot()
    for expression in CASES[file]:
        with subtests.test(expression):
            assert_agrees(item, root, expression, NAMESPACES)


def test_the_expressions_are_many_and_cover_the_language():
    distinct = {expression for expressions in CASES.values() for expression in expressions}
    assert len(distinct) >= 300
    words = [f"{name}(" for name in ARGUMENT_COUNTS] + [f"{axis}::" for axis in (*AXES, "namespace")]
    assert [word for word in words if not any(word in expression for expression in distinct)] == []


@pytest.mark.parametrize(
    ("expression", "answer"),
    [
        ("a/@x/following::*", ["1", "2"]),  # libxml2 skips the children of the attribute's element
        ("string(1 div 3)", "0.3333333333333333"),  # it writes 15 digits
        ("string(10000000000 * 10000000000)", "100000000000000000000"),  # and exponents
        ("string(number('-'))", "NaN"),
    ],
)
def test_xpath_is_followed_where_libxml2_departs_from_it(module_db, write, expression, answer):
    assert module_db.load(write("small.xml", "<r><a x='y'><b>1</b></a><c>2</c></r>")).xpath(expression) == answer
