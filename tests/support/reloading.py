"""A program that edits and reloads its modules between jobs, and checks each time that tasks agree with it."""

PROGRAM = """
import importlib, pathlib, sys
from thresher import SparkContext

def write(name, text):
    pathlib.Path(name).parent.mkdir(exist_ok=True)
    pathlib.Path(name).write_text(text)
    importlib.invalidate_caches()

def check(function, expected):
    found = function(0), set(sc.range(6, numSlices=6).map(function).collect())
    assert found == (expected, {expected}), (found, expected)

RULES = "class Rule:\\n    def apply(self): return {0!r}\\ndef label(_): return {0!r}\\n"
write("team/__init__.py", "")
write("team/rules.py", RULES.format("first"))
write("user.py", "from team import rules\\ndef label(number): return rules.label(number)")
import user
from team import rules

sc = SparkContext(sys.argv[1])
write("team/rules.py", RULES.format("edited, and not reloaded"))
check(rules.label, "first")
shared = sc.broadcast(rules.Rule())
sc.range(6, numSlices=6).foreach(lambda _: shared.value.apply())
for version in "second", "the third":
    old, was = rules.label, rules.label(0)
    write("team/rules.py", RULES.format(version))
    importlib.reload(rules)
    check(rules.label, version)
    check(user.label, version)
    check(old, was)
check(lambda _: shared.value.apply(), "the third")

write("team/late.py", "def label(_): return 'new'")
from team import late
check(late.label, "new")
write("team/late.py", "def label(_): return 'imported again'")
del sys.modules["team.late"]
check(importlib.import_module("team.late").label, "imported again")
print("agreed")
"""
