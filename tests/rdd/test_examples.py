import random

from support import ROOT, thresher


def run(name, tmp_path, lines, *arguments):
    (data := tmp_path / "input.txt").write_text("".join(f"{line}\n" for line in lines))
    done = thresher("submit", "--master", "local[2]", ROOT / "examples" / "rdd" / f"{name}.py", data, *arguments)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_top_words(tmp_path):
    assert run("top_words", tmp_path, ["To be or", "not to be"]) == "2 be\n2 to\n1 not\n1 or\n"


def test_joins(tmp_path):
    shuffled, in_place = run("joins", tmp_path, []).split("\n\n")
    assert (shuffled.count("wide dependency"), in_place.count("wide dependency")) == (4, 2)
    assert "already partitioned by hash into 4" in in_place
    assert in_place.splitlines()[-2:] == ["[('ada', (4200, 2)), ('alan', (500, 1)), ('grace', (800, 1))]"] * 2


def test_page_rank(tmp_path):
    # The fixed point of c = 0.15, a = 0.15 + 0.85 (b + c) and b = 0.15 + 0.85 a.
    assert run("page_rank", tmp_path, ["a b", "b a", "", "c a"], 60) == "1.459 a\n1.391 b\n0.150 c\n"


def test_k_means(tmp_path):
    points = ["0 0", "0 2", "1 1", "-1 1", "10 10", "12 10"]
    assert run("k_means", tmp_path, points, 2) == "0.00 1.00\n11.00 10.00\n"


def test_logistic_regression(tmp_path):
    draw = random.Random(1).uniform
    points = [(draw(-2, 2), draw(-2, 2)) for _ in range(200)]
    output = run("logistic_regression", tmp_path, [f"{x > y:d} {x} {y}" for x, y in points], 30)
    _, x_weight, y_weight = map(float, output.splitlines()[0].split()[-3:])
    assert x_weight > 1 > -1 > y_weight
    assert float(output.split()[-1]) >= 0.97
