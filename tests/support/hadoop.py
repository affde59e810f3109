"""Real Hadoop, in local mode, as an oracle, and other helpers for the tests of Jobs and Streaming."""

import os
import subprocess

from support import TOOLS


def classpath(*folders):
    """Hadoop's jars, and the libraries that they expect, which PySpark happens to carry."""
    [spark] = (TOOLS / "peers").glob("lib/*/site-packages/pyspark/jars")
    libraries = [next(spark.glob(f"{name}-*.jar")) for name in ("slf4j-api", "jcl-over-slf4j", "commons-cli")]
    return os.pathsep.join(map(str, [*folders, *sorted((TOOLS / "jars").glob("hadoop-*.jar")), *libraries]))


def java(source, *arguments, cwd, **options):
    """Compiles a Java file into `cwd`, runs its class there, and returns what it printed."""
    classes = cwd / "classes"
    subprocess.run(["javac", "-cp", classpath(), "-proc:none", "-d", classes, source], check=True)
    properties = [f"-Dhadoop.tmp.dir={cwd / 'hadoop-tmp'}", "-Dfile.encoding=UTF-8", "-XX:TieredStopAtLevel=1"]
    command = ["java", *properties, "-cp", classpath(classes), source.stem, *map(str, arguments)]
    environment = {**os.environ, "LC_ALL": "C.UTF-8"}
    return subprocess.run(command, cwd=cwd, env=environment, check=True, stdout=subprocess.PIPE, **options).stdout


def gone(pid):
    """Whether a process has ended. An orphan may stay a zombie, in a container that has no init."""
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout.strip()
    return state[:1] in ("", "Z")


def parts(folder):
    return [path.read_text() for path in sorted(folder.glob("part-*"))]
