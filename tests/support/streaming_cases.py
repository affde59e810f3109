"""Streaming command lines whose output does not depend on the order of a key's values, and the files they read."""

# A command line is easier to read unbroken.
# ruff: noqa: E501

import bz2
import gzip
import random
import shlex
import struct
import subprocess
import tarfile
import zipfile
import zlib

LIB = "org.apache.hadoop.mapred.lib"
BY_FIELDS = f"-partitioner {LIB}.KeyFieldBasedPartitioner"
PLACE = "-D mapreduce.partition.keypartitioner.options"
ORDER = f"-D mapreduce.job.output.key.comparator.class={LIB}.KeyFieldBasedComparator -D mapreduce.partition.keycomparator.options"
DOTTED = (
    "-D stream.map.output.field.separator=. -D stream.num.map.output.key.fields=4 -D map.output.key.field.separator=."
)
WHOLE = "-D stream.num.map.output.key.fields=9"
CAT = "-mapper cat -reducer cat"
COUNT = "-mapper words.awk -reducer sum.awk"
SCRIPTS = "-files words.awk,sum.awk"
# Hadoop needs to be told what a Java mapper gives.
TEXT_KEYS = "-D mapreduce.job.output.key.class=org.apache.hadoop.io.Text"
SELECT = (
    f"{TEXT_KEYS} -D mapreduce.fieldsel.data.field.separator=1 -D mapreduce.fieldsel.map.output.key.value.fields.spec"
)
VARIABLES = (
    "mapreduce_task_partition mapred_task_partition mapreduce_task_ismap mapred_task_is_map mapreduce_map_input_file "
    "map_input_file mapreduce_map_input_start map_input_length mapreduce_job_reduces my_own_key GREETING"
)

CASES = {
    "identity": f"-input odd.txt {CAT}",
    "three reducers": f"-input odd.txt {CAT} -numReduceTasks 3",
    "no reducer": "-D mapred.reduce.tasks=2 -input odd.txt -mapper cat",
    "no mapper": "-input odd.txt -numReduceTasks 3",
    "identity classes": f"-input odd.txt -mapper {LIB}.IdentityMapper -reducer {LIB}.IdentityReducer -numReduceTasks 2",
    "map only": "-input books -mapper cat -numReduceTasks 0",
    "reducer NONE": "-input odd.txt -mapper 'tr a-z A-Z' -reducer NONE",
    "carriage returns": """-input odd.txt -mapper 'tr " " "\\r"' -reducer NONE""",
    "word count": f"{SCRIPTS} -input books {COUNT} -numReduceTasks 4",
    "combiner": f"{SCRIPTS} -input books {COUNT} -combiner sum.awk -numReduceTasks 2",
    "old -file": "-input books -mapper ./words.awk -reducer sum.awk -file ./words.awk -file sum.awk",
    "script without #!": "-files bare.sh -input odd.txt -mapper bare.sh -reducer NONE",
    "alias and archives": "-files sum.awk#other -archives lib.zip#z,lib.tgz#t -input odd.txt -reducer NONE "
    "-mapper 'cat - other z/words.awk t/sum.awk'",
    "sequence file as text": "-input numbers.seq -inputformat org.apache.hadoop.mapred.SequenceFileAsTextInputFormat -mapper cat -numReduceTasks 0",
    "sequence file": "-input bytes.seq -inputformat org.apache.hadoop.mapred.SequenceFileInputFormat -mapper cat -numReduceTasks 0",
    "sequence file out": f"{SCRIPTS} -input books -outputformat org.apache.hadoop.mapred.SequenceFileOutputFormat {COUNT}",
    "combined input": "-input books/a.txt,books/c.txt -inputformat org.apache.hadoop.mapred.lib.CombineTextInputFormat -mapper 'wc -c' -numReduceTasks 0",
    "combined input, limited": "-D mapreduce.input.fileinputformat.split.maxsize=3000 -input books/b.txt -inputformat org.apache.hadoop.mapred.lib.CombineTextInputFormat -mapper 'wc -l'",
    "no output": "-input books -outputformat org.apache.hadoop.mapred.lib.NullOutputFormat -mapper cat",
    "several inputs": f"{SCRIPTS} -input books/a.txt,books/a.txt -input 'books/{{b,c}}*' packed {COUNT}",
    "recursive": f"{SCRIPTS} -D mapreduce.input.fileinputformat.input.dir.recursive=true -input nested {COUNT}",
    "empty reducers": "-input books/empty -mapper 'echo one' -reducer 'wc -l' -numReduceTasks 3",
    "lazy output": "-input books/empty -mapper 'echo one' -numReduceTasks 3 -lazyOutput",
    "quotes": """-input odd.txt -mapper "printf '[%s]' a'b c'd '' \\$HOME \\"it's\\" * | x" -reducer NONE""",
    "environment": f"-D my.own-key=a=b -D stream.non.zero.exit.is.failure=false -input books -mapper 'printenv {VARIABLES}' -cmdenv GREETING=hello -numReduceTasks 0",
    "offsets": "-D stream.map.input.ignoreKey=false -D stream.map.input.field.separator=:: -input odd.txt -mapper cat -reducer NONE",
    "separators": "-D stream.map.output.field.separator=. -D stream.num.map.output.key.fields=4 -D stream.reduce.input.field.separator== "
    "-D stream.reduce.output.field.separator=. -D stream.num.reduce.output.key.fields=2 -D mapred.textoutputformat.separator=<> "
    f"-input addresses.txt {CAT} -numReduceTasks 2",
    "long separator": f"-D stream.map.output.field.separator=aa -D stream.num.map.output.key.fields=2 -input odd.txt {CAT}",
    "bare keys": f"-D stream.map.output=keyonlytext -D stream.reduce.input=keyonlytext -D stream.reduce.output=keyonlytext -input odd.txt {CAT}",
    "bare output": f"-D stream.reduce.output=keyonlytext -input odd.txt {CAT}",
    "bare map output": "-D stream.map.output=keyonlytext -input odd.txt -mapper cat -reducer NONE",
    "bare keys read as text": f"-D stream.map.output=keyonlytext -input odd.txt {CAT}",
    "-io": "-input odd.txt -io keyonlytext -inputformat KeyValueTextInputFormat -mapper cat -reducer cat",
    "place by two fields": f"{DOTTED} {PLACE}=-k1,2 -input addresses.txt {CAT} {BY_FIELDS} -numReduceTasks 5",
    "place by characters": f"{DOTTED} {PLACE}='-k2.2,3.1 -k 4 -k7' -input addresses.txt {CAT} {BY_FIELDS} -numReduceTasks 5",
    "place the old way": f"{DOTTED} -D num.key.fields.for.partition=1 {PLACE}=-k2 -input addresses.txt {CAT} {BY_FIELDS} -numReduceTasks 3",
    "place whole keys": f"-input odd.txt {CAT} {BY_FIELDS} -numReduceTasks 7",
    "place odd keys": f"{WHOLE} {PLACE}=-k1,1 -input odd.txt {CAT} {BY_FIELDS} -numReduceTasks 7",
    "order by fields": f"{DOTTED} {ORDER}='-k2,2nr -k1,1 -k3,3n -k4r' -input addresses.txt {CAT} -numReduceTasks 2",
    "order and place": f"{DOTTED} {ORDER}='-k1,1 -k2,2n -k3' {PLACE}=-k1,1 -input addresses.txt {CAT} {BY_FIELDS} -numReduceTasks 3",
    "order numbers": f"{ORDER}=-n -input numbers.txt {CAT}",
    "order numbers backwards": f"{ORDER}=-nr -input numbers.txt {CAT} -numReduceTasks 2",
    "order backwards": f"{ORDER}=-r -input odd.txt -mapper cat",
    "order with a combiner": f"{SCRIPTS} {ORDER}=-r -input books {COUNT} -combiner sum.awk -numReduceTasks 2",
    "aggregate": "-input aggregates -mapper cat -reducer aggregate -numReduceTasks 2",
    "key-value input": "-D key.value.separator.in.input.line=. -input addresses.txt -inputformat KeyValueTextInputFormat -mapper 'tr \"\\t\" =' -reducer NONE",
    "key-value identity": f"{TEXT_KEYS} -input odd.txt -inputformat org.apache.hadoop.mapred.KeyValueTextInputFormat -numReduceTasks 2",
    "lines per map": f"-D mapreduce.input.lineinputformat.linespermap=40 -input addresses.txt -inputformat {LIB}.NLineInputFormat -mapper cat -reducer 'wc -l'",
    "one line per map": f"-input short.txt -inputformat {LIB}.NLineInputFormat -mapper cat -reducer NONE",
    "record delimiter": "-D textinputformat.record.delimiter=.1 -input addresses.txt -mapper cat -reducer NONE",
    "longest line": "-D mapreduce.input.linerecordreader.line.maxlength=12 -input addresses.txt -mapper cat -reducer NONE",
    "select fields": f"{SELECT}=3,0-9:1- -D mapreduce.fieldsel.reduce.output.key.value.fields.spec=0-9:2-3,5- -input addresses.txt "
    f"-mapper {LIB}.FieldSelectionMapReduce -reducer {LIB}.FieldSelectionMapReduce",
    "select only values": f"{SELECT}=:2- -input addresses.txt -mapper {LIB}.FieldSelectionMapReduce -reducer NONE",
    "gzip": f"-D mapred.output.compress=true -D mapred.output.compression.codec=org.apache.hadoop.io.compress.GzipCodec -input odd.txt {CAT}",
    "bzip2": f"-D mapred.output.compress=true -D mapred.output.compression.codec=org.apache.hadoop.io.compress.BZip2Codec -input odd.txt {CAT}",
    "deflate": f"-D mapreduce.output.fileoutputformat.compress=true -input odd.txt {CAT} -numReduceTasks 2",
    "-jobconf and -conf": f"-conf site.xml -input odd.txt {CAT} -jobconf mapred.reduce.tasks=2",
    "compiled mapper": "-files lengths,sum.awk -input books -mapper lengths -reducer sum.awk -numReduceTasks 2",
    "unshipped script": "-input books -mapper ./words.awk -reducer sum.awk",
    "attached -D": f"-Dmapred.reduce.tasks=2 -Dstream.map.output.field.separator=. -Dstream.num.map.output.key.fields=4 -input addresses.txt {CAT}",
    "-numReduceTasks beats -D": f"-D mapreduce.job.reduces=3 -input odd.txt {CAT} -numReduceTasks 2 -verbose",
    "shipped folder": "-files nested#n -input books/empty -mapper 'cat n/deeper/low.txt' -reducer NONE",
    "references in properties": "-D 'a=${c}' -D c=one -D 'b=${a} ${env.ABSENT:-two} ${absent} ${a}' -input books/empty -mapper 'printenv b mapreduce_job_maps' -reducer NONE",
    "combiner separators": "-D stream.map.output.field.separator=. -D stream.num.map.output.key.fields=4 -D stream.reduce.input.field.separator=: "
    f"-D stream.reduce.output.field.separator=: -input addresses.txt {CAT} -combiner cat",
    "side files in the output": """-input books/empty -mapper 'echo a' -reducer 'sh -c "d=${mapreduce_task_output_dir#file:}; mkdir -p $d; cat > $d/side"'""",
    "no _SUCCESS": f"-D mapreduce.fileoutputcommitter.marksuccessfuljobs=false -input odd.txt {CAT}",
    "long options": "--input odd.txt --mapper cat --reducer cat --numReduceTasks 2 --cmdenv A=b",
    "killed mapper": """-input odd.txt -mapper 'sh -c "kill -9 $$"'""",
    "absent program": "-input odd.txt -mapper absent-program",
    "absent side file": f"-files absent.py -input odd.txt {CAT}",
    "glob with no match": f"-input 'books/z*' {CAT}",
    "empty folder": f"-input nothing {CAT} -numReduceTasks 2",
    "output exists": f"-input odd.txt {CAT}",
    "quits early": "-input odd.txt -mapper 'head -n 2'",
    "failure allowed": "-D stream.non.zero.exit.is.failure=false -input odd.txt -mapper 'grep absent'",
    "failing mapper": "-input odd.txt -mapper 'grep absent'",
    "failing empty reducer": "-input books/empty -mapper cat -reducer false",
    "bad aggregate": "-input odd.txt -mapper cat -reducer aggregate",
    "missing input": f"-input absent {CAT}",
    "subfolder": f"-input nested {CAT}",
    "late -D": f"-input odd.txt {CAT} -D a=b",
    "classes as properties": f"{SELECT}=:2- -D mapred.mapper.class={LIB}.FieldSelectionMapReduce -input addresses.txt -reducer NONE",
    "reducer as a property": f"-D mapred.reducer.class={LIB}.aggregate.ValueAggregatorReducer -input aggregates -mapper cat",
    "-mapper beats the property": f"-D mapred.mapper.class={LIB}.TokenCountMapper -input odd.txt {CAT}",
    "command as a property": "-D mapred.reducer.class=org.apache.hadoop.streaming.PipeReducer -D stream.reduce.streamprocessor=wc+%2Dl -input odd.txt -mapper cat",
    "formats as properties": f"-D mapred.input.format.class={LIB}.NLineInputFormat -input short.txt -mapper cat -reducer NONE",
    "side files as properties": "-D mapreduce.job.cache.files=sum.awk#one -D mapred.cache.archives=lib.zip#two -input books/empty -mapper 'cat one two/words.awk' -reducer NONE",
    "variables as a property": "-D 'stream.addenvironment=A=1 B=2' -D stream.non.zero.exit.is.failure=false -input books/empty -mapper 'printenv A B' -cmdenv B=3 -reducer NONE",
    "empty values": f"-D mapred.textoutputformat.separator= -D stream.reduce.input.field.separator= -D stream.map.output.field.separator= -D mapred.output.compress= -input odd.txt {CAT}",
    "empty value over -conf": f"-conf site.xml -D mapred.textoutputformat.separator= -input odd.txt {CAT}",
    "a mapper's side files": """-input odd.txt -mapper 'sh -c "d=${mapreduce_task_output_dir#file:}; mkdir -p $d; tee $d/side"' -reducer cat""",
    "stray word": f"-input odd.txt {CAT} stray",
}

ODD = (
    b"\xef\xbb\xbfbom\tfirst\nno tab\n\tempty key\ntrailing\t\ntwo\ttabs\there\ncrlf\tx\r\nlone\rcr\n\xc3\xa9cu\t1\n\xff\xfe\tinvalid\n"
    b"nul\0byte\tv\nnul\tshorter\n\xf0\x9f\x98\x80\tastral\n\xe2\x82\tcut\nZebra\t2\nbaaaaaab\nxaayaazaa\n leading space\nunterminated"
)


LENGTHS = r"""
#include <cstdio>
#include <cstring>
int main() {
    for (char word[100]; scanf("%99s", word) == 1;) printf("%zu\t1\n", strlen(word));
}
"""


def arguments(name, output):
    if name == "output exists":
        output.mkdir(parents=True)
    return [*shlex.split(CASES[name]), "-output", str(output)]


def sequence_file(key_class, value_class, records):
    names = (f"org.apache.hadoop.io.{name}".encode() for name in (key_class, value_class))
    header = b"SEQ\6" + b"".join(bytes([len(name)]) + name for name in names) + bytes(6) + b"m" * 16
    return header + b"".join(struct.pack(">ii", len(key + value), len(key)) + key + value for key, value in records)


def write_files(folder):
    rng = random.Random(5)
    words = ["apple", "écu", "strawberry", "a", "The", "the", "zoo", "日本", "x-ray"]
    texts = ["".join(" ".join(rng.choices(words, k=6)) + "\n" for _ in range(n)).encode() for n in (50, 200, 9)]
    addresses = {".".join(str(rng.choice([1, 2, 9, 10, 11, 100, 255])) for _ in range(4)) for _ in range(150)}
    numbers = {rng.randint(-(10**d), 10**d) / rng.choice([1, 4, 1000]) for d in range(1, 12) for _ in range(9)}
    aggregates = [
        *(f"{kind}:{rng.choice(words[:3])}\t{rng.randint(-50, 50)}" for kind in ("LongValueSum", "longvaluemax", "LongValueMin") for _ in range(40)),
        *(f"{kind}:a:{rng.randint(1, 2)}\t{rng.choice(words)}" for kind in ("StringValueMax", "StringValueMin", "UniqValueCount", "ValueHistogram") for _ in range(40)),
        *(f"DoubleValueSum:{n}\t{value}" for n, value in enumerate(["1", "5e6", "-0.00025", "1e300", "0.1", "0", "1234567.125", "Infinity"]) for _ in range(2)),
        "ValueHistogram:weighted\tx\t7",
        "StringValueMax:planes\t\uffee",
        "StringValueMax:planes\t\U0001f600",
    ]  # fmt: skip
    files = {
        "odd.txt": ODD,
        "numbers.seq": sequence_file(
            "FloatWritable",
            "DoubleWritable",
            [(struct.pack(">f", n), struct.pack(">d", n)) for n in (0.1, -3e-5, 1e7, 12.0)],
        ),
        "bytes.seq": sequence_file("Text", "BytesWritable", [(b"\1b", b"\0\0\0\2x\xff"), (b"\0", b"\0\0\0\0")]),
        "short.txt": b"the longest line of all\r\nshorter line\rlast",
        "books/a.txt": texts[0],
        "books/b.txt": texts[1],
        "books/c.txt": texts[2],
        "books/empty": b"",
        "books/_skipped": b"hidden\n",
        "packed/a.gz": gzip.compress(texts[0]),
        "packed/b.bz2": bz2.compress(texts[2]),
        "nested/top.txt": texts[2],
        "nested/deeper/low.txt": texts[0],
        "addresses.txt": "".join(f"{a}\n" for a in rng.sample(sorted(addresses), len(addresses))).encode(),
        "numbers.txt": "".join(f"{n:.3f}".rstrip("0").rstrip(".") + "\n" for n in sorted(numbers, key=str)).encode()
        + b"9" * 300,
        "aggregates/0": "\n".join(aggregates[::2]).encode(),
        "aggregates/1": "\n".join(aggregates[1::2]).encode(),
        "words.awk": b"#!/bin/sh\nexec awk '{ for (i = 1; i <= NF; i++) print $i \"\\t1\" }'\n",
        "sum.awk": b"#!/bin/sh\nexec awk -F '\\t' 'NR > 1 && $1 != k { print k FS n; n = 0 } { k = $1; n += $2 } END { if (NR) print k FS n }'\n",
        "bare.sh": b"wc -l\n",
        "site.xml": b"<configuration><property><name>mapred.textoutputformat.separator</name><value>,</value></property></configuration>",
    }
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    (folder / "nothing").mkdir()
    subprocess.run(["c++", "-x", "c++", "-", "-o", folder / "lengths"], input=LENGTHS, text=True, check=True)
    with zipfile.ZipFile(folder / "lib.zip", "w") as archive:
        archive.write(folder / "words.awk", "words.awk")
    with tarfile.open(folder / "lib.tgz", "w:gz") as archive:
        archive.add(folder / "sum.awk", "sum.awk")


def outcome(status, output):
    """The exit status and, after a success, a digest of each visible file, unpacked."""
    unpack = {".gz": gzip.decompress, ".bz2": bz2.decompress, ".deflate": zlib.decompress}
    files = {}
    for path in sorted(output.glob("[!.]*")) if status == 0 else ():
        data = unpack.get(path.suffix, bytes)(path.read_bytes()).replace(bytes(output.parent.parent), b"")
        data = data.replace(data[62:78], b"") if data.startswith(b"SEQ") else data  # its marker is arbitrary
        files[path.name] = f"{len(data)} bytes, CRC {zlib.crc32(data):08x}"
    return {"status": status, **files}
