"""The inverted index."""

import re
import unicodedata
from collections.abc import Callable
from functools import partial
from typing import Literal

from thresher._extras import require
from thresher.errors import InputError, UsageError
from thresher.jobs._pipeline import Counters, Input, Output, Pipeline, one_of


def index(
    input: Input,
    output: Output,
    *,
    documents: Literal["files", "lines"] | None = None,
    lemmatize: bool = False,
    language: str = "en",
) -> Counters:
    """Writes a line for each term, in order: the term, then the sorted documents that hold it, separated by TABs.

    A term is a run of letters and digits, in lower case. A document is a file, or an `id<TAB>text` line; by default
    the first lines decide. With `lemmatize`, a term is filed under its dictionary form in `language`.
    """
    one_of(None, "files", "lines", documents=documents)
    find_words = _word_pattern().findall
    lemma = _lemmatizer(language) if lemmatize else None

    def postings(document: tuple[str, str]) -> list[tuple[str, str]]:
        name, text = document
        terms = find_words(unicodedata.normalize("NFC", text.lower()))
        if lemma:
            terms = [lemma(term).lower() for term in terms]
        return [(term, name) for term in dict.fromkeys(terms)]

    with Pipeline("index", output) as pipeline:
        lines = pipeline.lines(input)
        if (documents or _guess_documents(pipeline.sample(lines))) == "lines":
            entries = lines.filter(str.strip).map(_id_and_text).flatMap(postings)
        else:
            if not documents and len(pipeline.files(input)) == 1:
                pipeline.warn("the one input file is taken as one document, as its lines are not id<TAB>text")
            # Many lines of a file give the same entry, and only one need be shuffled.
            entries = pipeline.named_lines(input).flatMap(postings).distinct()
        rows = entries.groupByKey().mapValues(lambda names: "\t".join(sorted(set(names))))
        return pipeline.save(rows.sortByKey().map("\t".join))


def _id_and_text(line: str) -> tuple[str, str]:
    name, tab, text = line.partition("\t")
    if not tab:
        raise ValueError(
            f"the line {line[:80]!r} is not id<TAB>text; if each file is a document, say --documents files"
        )
    return name.strip(' "'), text


def _guess_documents(lines: list[str]) -> str:
    with_id = sum(bool(re.match(r"\S[^\t]*\t", line)) for line in lines)
    if len(lines) / 2 <= with_id < len(lines):
        raise InputError("only some of the first lines are id<TAB>text; say --documents lines or --documents files")
    return "lines" if with_id == len(lines) else "files"


def _word_pattern() -> re.Pattern[str]:
    # `\w` leaves out combining marks, and so would cut up the words of Hindi, Thai and many other scripts.
    marks = "".join(c for c in map(chr, range(0x300, 0x10000)) if unicodedata.category(c)[0] == "M")
    return re.compile(rf"[\w{marks}]+(?:['’]\w+)*")


def _lemmatizer(language: str) -> Callable[[str], str]:
    require("simplemma", "lemmatize", "--lemmatize")
    from simplemma.strategies.dictionaries.dictionary_factory import SUPPORTED_LANGUAGES

    if language not in SUPPORTED_LANGUAGES:
        raise UsageError(f"there is no dictionary for {language!r}; there are {', '.join(sorted(SUPPORTED_LANGUAGES))}")
    return partial(_lemma, language)


def _lemma(language: str, word: str) -> str:
    import simplemma

    return simplemma.lemmatize(word, language)
