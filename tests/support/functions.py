"""Seeded random functions, as source text, and awkward records for them.

Expressions are built for a wanted type, so that most are worth lifting, with now and then a wrong one.
"""

import json
import re

# A field such as <int> is replaced by an expression of that type. In <int|str>, the new variable `@` is a str.
_GRAMMAR = {
    "int": """
        <int> + <int>; <int> - <int>; <int> * <int>; <int> // <int>; <int> % <int>; -<int>; +<bool>; ~<int>
        <int> & <int>; <int> | <int>; <int> ^ <int>; <int> >> <small>; <int> << <small>; <int> ** <small>
        <bool> + <bool>; abs(<int>); int(<float>); int(<digits>); int(<str>); round(<float>); math.floor(<float>)
        math.ceil(<float>); len(<str>); len(<strs>); len(<ints>); len(set(<strs>)); sum(<ints>); min(<ints>)
        max(<ints>, default=<int>); min(<int>, <int>); max(<int>, <int>, <int>); <ints>[<small>]; <pair>[1]
        <str>.find(<str>); <str>.rfind(<text>); <str>.count(<text>); sum(<int|str> for @ in <strs>)
        sum(1 for @ in <ints> if <bool|int>); <strs>.count(<str>); <strs>.index(<str>); divmod(<int>, <int>)[1]
        WEIGHTS.get(<str>, <int>); WEIGHTS[<str>]; (3, 4, 5)[<small>]; double(<int>); <str>.encode()[<small>]
        LIMIT; ord(<str>[:1] or "a"); round(<int>, -1); max(<ints>, key=abs); Entry(<str>, <int>).size
        {"n": <int>, "s": <str>}["n"]; total(<ints>); <str>.index(<text>); int(<digits>, 16)
    """,
    "float": """
        <float> + <number>; <number> - <float>; <float> * <number>; <number> / <number>; <float> // <number>
        <float> % <number>; -<float>; abs(<float>); float(<int>); float(<digits>); float(<str>); <float> ** <small>
        math.sqrt(<number>); math.log(<number>); round(<float>, 2); round(<float>, <small>); sum(<floats>)
        max(<floats>); min(<float>, <float>); max(<number>, <number>); <floats>[<small>]; total(<floats>)
        sum(<floats>) / len(<floats>); sum(<floats>, 0.5); sum((<float>, <float>, <float>)); abs(<float>) ** 0.5
    """,
    "bool": """
        <number> < <number>; <number> <= <number>; <number> == <number>; <number> != <number>; <number> > <number>
        <int> >= <int> > <int>; <str> < <str>; <str> == <str>; <str> >= <text>; not <any>; bool(<any>); <any> == <any>
        <str> in <str>; <str> in <strs>; <int> not in <ints>; <str> in STOP; <str> in ("a", "é", ""); <int> in {1, 2}
        <float> in <floats>; <maybe> is None; <maybe> is not None; <bool> is True; <str>.startswith(<str>)
        <str>.endswith((<text>, <text>)); <str>.isdigit(); <str>.isalpha(); <str>.isalnum(); <str>.isspace()
        <str>.isupper(); any(<bool|str> for @ in <strs>); all(<bool|int> for @ in <ints>); all(<ints>); <bool> & <bool>
        <bool> ^ <bool>; <pair> < <pair>; <pair> == <pair>; <strs> == <strs>; <ints> <= <ints>; <strs> != []
        (<float>, 1) == (<float>, 1.0); isinstance(<any>, (int, str)); math.isnan(<float>); <str> in set(<strs>)
        bool(re.search("a+b", <str>)); <str> in WEIGHTS; <number> in (0, 1, 2, 3, 4.5); <float> in (<float>, 1)
        any(@ in <str> for @ in STOP)
    """,
    "str": """
        <str> + <str>; <str>.lower(); <str>.upper(); <str>.strip(); <str>.lstrip(<text>); <str>.rstrip("é, ")
        <str>[<small>]; <str>[<small>:]; <str>[:<small>]; <str>[<int>:<int>]; <str>[::-1]; <str>.replace(<str>, <str>)
        <text>.join(<strs>); <str>.join([<str>, <str>]); ",".join(map(str, <ints>)); str(<any>); repr(<any>)
        fields(<any>, <any>, <float>); "%s:%d" % (<any>, <number>); "%5s%%" % <str>; "%.1f" % <number>
        "{}/{!r}".format(<any>, <str>); "{1}{0:>4}".format(<int>, <str>); <strs>[<small>]; <strs>[-1]; min(<strs>)
        max(<strs>, key=len); <pair>[0]; <str>.partition(<text>)[2]; <str>.rpartition(<text>)[0]; <str>.title()
        <str>.encode().decode(); <str>.encode()[1:].decode(); re.sub("[^a-z]+", "-", <str>); re.sub("(a)", "<>", <str>)
        <str>.translate(PUNCTUATION); <str> * <small>; operator.itemgetter(0)(<strs>); <str>.zfill(4)
        "{}{}".format(*<pair>); SECTION.match(<str>).group(1); <str>.encode().upper().strip().decode()
    """,
    "digits": """str(<int>); str(<float>); <str>[:2]; " 12 "; "1_0"; "٣"; "1e3"; "-" + str(abs(<int>))""",
    "strs": """
        <str>.split(); <str>.split(<text>); <str>.split(",", <tiny>); <str>.split(None, <tiny>); list(<str>)
        <str>.rsplit(<text>, maxsplit=1); sorted(<strs>); sorted(set(<strs>)); sorted(<strs>, key=len, reverse=True)
        list(set(<strs>)); sorted({<str|str> for @ in <strs>}); [<str|str> for @ in <strs>]; [<str>, <str>]
        [@ for @ in <strs> if <bool|str>]; [<str|int> for @ in <ints>]; <strs>[<small>:]; <strs>[:<small>]; <strs>[::2]
        <strs> + <strs>; list(map(str.upper, <strs>)); list(filter(None, <strs>)); list(reversed(<strs>))
        [piece for @ in <strs> for piece in <strs|str>]; [a + b for a, b in zip(<strs>, <strs>)]; [*<strs>, <str>]
        re.findall(WORD, <str>); re.split("[ ,]", <str>); re.split("[^a-zé]+", <str>); re.findall("a.", <str>)
        tokens(<str>); <str>.splitlines(); sorted(set(<strs>), key=len); list(pieces(<strs>))
    """,
    "ints": """
        [<int>, <int>, <int>]; [<int|str> for @ in <strs>]; [<int|int> for @ in <ints> if <bool|int>]; sorted(<ints>)
        list(map(len, <strs>)); list(range(<small>)); list(range(<small>, <small>, <small>)); <ints>[::-1]
        <ints>[1:<small>]; <ints> + [<int>]; list(set(<ints>)); sorted(set(<ints>), reverse=True)
        [at for at, _ in enumerate(<strs>, 1)]; [b - a for a, b in itertools.pairwise(<ints>)]
    """,
    "floats": """
        [<float>, <float>]; [<float|int> for @ in <ints>]; sorted(<floats>)
        <floats>[1:]; <floats> + <floats>
    """,
    "pair": """
        (<str>, <int>); <pairs>[0]; max(<pairs>); operator.itemgetter(1, 0)((<int>, <str>))
        (<str>,) + (<int>,)
    """,
    "pairs": """
        [(@, <int|str>) for @ in <strs>]; list(zip(<strs>, <ints>)); sorted(<pairs>); [<pair>]
        sorted(<pairs>, key=lambda item: (-item[1], item[0])); [(b, a) for a, b in enumerate(<strs>)]
    """,
    "maybe": """<int> if <bool> else None; None if <bool> else <str>; WEIGHTS.get(<str>); <pair> if <bool> else None""",
    "other": """
        (<any>, <any>); [<any>, <any>]; tuple(<strs>); tuple(map(int, <strs>)); <any> and <any>; <any> or <any>; ()
        <any> if <bool> else <any>; list(itertools.combinations(<strs>, 2)); <str>.encode(); <str>.encode().split()
        <strs> if <bool> else []; [<any|str> for @ in <strs>]; SECTION.match(<str>).groups()
        dict.fromkeys(<strs>, <any>); {<str|str>: <any|str> for @ in <strs>}; dict(<pairs>); {"a": <any>, 1: <any>}; {}
    """,
    "iterable": """
        <strs>; <ints>; <pairs>; <str>; (<any|str> for @ in <strs>); [<any|int> for @ in <ints> if <bool|int>]
        itertools.combinations(<ints>, 2); set(<strs>); [<any>] if <bool> else []; range(<small>); (<int>, <int>)
        zip(<strs>, <floats>); pieces(<strs>); enumerate(<strs>); filter(lambda @: <bool|str>, <strs>)
    """,
}
_LEAVES = {
    "int": "0; 1; -1; 2; 7; 1000; 2**62; 2**53 + 1",
    "small": "0; 1; 2; -1; -2; 3",
    "tiny": "0; 1; 2",
    "float": "0.0; -0.0; 1.5; 0.1; 1e308; -2.5",
    "bool": "True; False",
    "str": '""; "a"; "é b"; "a,b"',
    "text": '","; " "; "a"; "é"; "ab"; ", "',
    "strs": '["a", "b"]',
    "ints": "[2, 1]",
    "floats": "[0.1, 0.2]",
    "pair": '("a", 1)',
    "pairs": '[("b", 2), ("a", 2)]',
    "maybe": "None",
    "other": "None",
    "iterable": '"ab"',
    "digits": '"12"',
}
_CHOICES = {
    "number": ["int", "float", "float", "bool"],
    "any": ["int", "float", "bool", "str", "str", "strs", "ints", "pair", "maybe", "other"],
}
# Each with the types of the variables that it sets. A block takes the place of the dots.
_STATEMENTS = [
    ("A = <KIND>", "A:KIND"),
    ("A, B = <pair>", "A:str B:int"),
    ("A, *B = <strs>", "A:str B:strs"),
    ("A = <KIND>\nif <bool>:\n    A = <KIND>", "A:KIND"),
    ("if <bool>:\n    ...", ""),
    ("if <bool>:\n    ...\nelif <bool>:\n    A = 1\nelse:\n    A = <int>", "A:int"),
    ("try:\n    A = int(<str>)\nexcept ValueError:\n    ...\n    A = -1", "A:int"),
    ("A = []\nfor @ in <strs>:\n    if <bool|str>:\n        A.append(<str|str>)", "A:strs"),
    ("A = [<int>]\nB = A\nfor @ in <ints>:\n    A += [@, <int|int>]", "B:ints"),
    ("A = <int>\nfor @ in <strs>:\n    if <bool|str>:\n        continue\n    A += <int|str>", "A:int"),
    ("A = <str>\nfor B in <strs>:\n    for @ in B:\n        A = A + <str|str>", "A:str"),
    ("A = 0\nfor @ in (1, 2, 3):\n    if <bool|int>:\n        break\n    A = A * 2 + <int|int>", "A:int"),
]
_VALUES = ("int", "float", "bool", "str", "strs", "ints", "floats", "pair", "pairs")

PRELUDE = r"""
import collections, itertools, json, math, operator, re
from thresher._lift import SplitOn
tokens = SplitOn(" ,")
LIMIT = 3
STOP = frozenset(["a", "the", "é", "", "ab"])
WEIGHTS = {"a": 1, "b": -2, "é": 3, "": 0}
PUNCTUATION = str.maketrans("", "", ",.")
SECTION = re.compile(r"(\w*)(,)?")
WORD = r"\w+"
Entry = collections.namedtuple("Entry", "name size")
def double(number, times=2):
    return number * times
def fields(a, b, c):
    return f"{a}|{b!r}|{c:.2f}|{c:8.1e}"
def total(numbers):
    result = 0
    for number in numbers:
        if number != 2:
            result += number
    return result
def pieces(texts):
    for text in texts:
        if not text:
            continue
        yield text[0]
        yield from text.split("a")
"""


def _options(table):
    return {kind: [part.strip() for part in re.split(r";|\n", text) if part.strip()] for kind, text in table.items()}


_RULES, _CONSTANTS = _options(_GRAMMAR), _options(_LEAVES)


class Writer:
    def __init__(self, rng):
        self.rng = rng
        self.count = 0

    def fresh(self):
        self.count += 1
        return f"v{self.count}"

    def expression(self, kind, variables, depth):
        rng = self.rng
        if kind in _CHOICES:
            kind = rng.choice(_CHOICES[kind])
        elif rng.random() < 0.004:
            kind = rng.choice(_CHOICES["any"])
        if kind == "small" and rng.random() < 0.3:
            return f"({self.expression('int', variables, 0)} % 7 - 2)"
        named = [name for name, its_kind in variables.items() if its_kind == kind]
        if kind not in _RULES or depth <= 0 or (named and rng.random() < 0.3):
            return rng.choice(named[-2:]) if named and rng.random() < 0.8 else f"({rng.choice(_CONSTANTS[kind])})"
        rule = rng.choice(_RULES[kind])
        if kind in _VALUES and rng.random() < 0.08:
            rule = rng.choice([f"<{kind}> if <bool> else <{kind}>", f"<{kind}> or <{kind}>", f"<{kind}> and <{kind}>"])
        return f"({self.fill(rule, variables, depth - 1)})"

    def fill(self, rule, variables, depth):
        name = self.fresh()

        def field(match):
            return self.expression(match[1], {**variables, name: match[2]} if match[2] else variables, depth)

        return re.sub(r"<(\w+)\|?(\w*)>", field, rule.replace("@", name))

    def block(self, result, variables, depth):
        """The lines of a function's body. `result` is the statement that gives a value."""
        rng, variables, lines = self.rng, dict(variables), []
        for _ in range(rng.randint(0, 2)):
            name, other, kind = self.fresh(), self.fresh(), rng.choice(_VALUES)
            statement = rng.choice([option for option in _STATEMENTS if depth or "..." not in option[0]])
            inner = "\n    ".join(self.block(result, variables, depth - 1)) if "..." in statement[0] else ""
            rule, defined = (part.replace("A", name).replace("B", other).replace("KIND", kind) for part in statement)
            lines += self.fill(rule, variables, 1).replace("...", inner).split("\n")
            variables |= dict(item.split(":") for item in defined.split())
        if result.startswith("yield") and depth and rng.random() < 0.6:
            name, kind = self.fresh(), rng.choice(["str", "int"])
            lines.append(f"for {name} in {self.expression(kind + 's', variables, 1)}:")
            return lines + [f"    {line}" for line in self.block(result, {**variables, name: kind}, depth - 1)]
        return [*lines, self.fill(result, variables, rng.randint(1, 3))]

    def function(self, name, argument, result):
        """Source that defines a function of one argument of this type. `result` may also be "yield TYPE"."""
        variables = {"x": argument}
        if argument == "row":
            variables = {f"x[{at}]": kind for at, kind in enumerate(ROW)}
        elif argument == "json":
            variables = {f'json.loads(x)["{kind}"]': kind for kind in ROW} | {'json.loads(x).get("absent")': "maybe"}
        elif argument == "pair":
            variables |= {"x[0]": "str", "x[1]": "int"}
        if not result.startswith("yield") and self.rng.random() < 0.6:
            return f"{name} = lambda x: {self.expression(result, variables, self.rng.randint(1, 3))}\n"
        statement = f"yield <{result[6:]}>" if result.startswith("yield") else f"return <{result}>"
        return f"def {name}(x):\n" + "".join(f"    {line}\n" for line in self.block(statement, variables, 2))


ROW = ("str", "int", "float", "strs", "bool", "ints", "floats", "maybe")
_INTS = [2**63 - 1, -(2**63), 2**53 + 1, -(2**53) - 1, 2**31, 10**18, 2**61 - 1]
_FLOATS = [0.0, -0.0, float("nan"), float("inf"), -float("inf"), 1e308, 5e-324, 2.0**53, 0.5, 2.675, 1e16, 1e-5, 2.5]
_PIECES = [*"aaabbAZ  ,,.1209-é語ßİΣς😀'\"\\\t\n\x1c\xa0\u2003\0²", "the", "12", "3.5", ", ", "x" * 70]


class Text(str):
    def lower(self):
        return "subclass"


_ODD = [None, True, 2**64, -(10**30), "\ud800", b"a", (), ("a",), [], 1.5, "a", 3, Text("A b"), {"a": 1}]


def value(rng, kind):
    if kind == "int":
        return rng.choice(_INTS) if rng.random() < 0.1 else rng.randint(-5, 20)
    if kind == "float":
        return rng.choice(_FLOATS) if rng.random() < 0.3 else rng.uniform(-10, 100)
    if kind == "bool":
        return rng.random() < 0.5
    if kind == "maybe":
        return rng.choice([None, rng.randint(0, 3)])
    if kind == "str":
        return "".join(rng.choices(_PIECES, k=rng.choice([0, 1, 1, 2, 4, 8, 12])))
    if kind == "pair":
        return value(rng, "str"), value(rng, "int")
    if kind == "row":
        return tuple(value(rng, field) for field in ROW)
    if kind == "json":
        text = json.dumps(dict(zip(ROW, value(rng, "row"), strict=True)), ensure_ascii=rng.random() < 0.5)
        at = rng.randrange(len(text))
        return text if rng.random() < 0.9 else text[:at] + rng.choice(["", *'"\\,:{}[]0.e- ']) + text[at + 1 :]
    return [value(rng, kind[:-1]) for _ in range(rng.choice([0, 1, 2, 3, 5]))]


def odd_value(rng, kind):
    """A value that does not fit its type, or a row with one such field or too few."""
    if kind != "row":
        return rng.choice(_ODD)
    row, at = value(rng, kind), rng.randrange(len(ROW))
    return row[:at] if rng.random() < 0.3 else (*row[:at], rng.choice(_ODD), *row[at + 1 :])
