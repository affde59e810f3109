"""Running real PySpark on loopback."""

from support import PEERS_PYTHON

SPARK_ENVIRONMENT = {
    "PYTHONHASHSEED": "0",
    "PYSPARK_PYTHON": str(PEERS_PYTHON),
    "PYSPARK_SUBMIT_ARGS": "--master local[2] --conf spark.ui.enabled=false --conf spark.ui.showConsoleProgress=false"
    " --conf spark.driver.host=127.0.0.1 --conf spark.driver.bindAddress=127.0.0.1"
    " --conf spark.python.unix.domain.socket.enabled=true"
    " --driver-java-options '-XX:TieredStopAtLevel=1 -XX:+UseSerialGC' pyspark-shell",
    "SPARK_LOCAL_IP": "127.0.0.1",
    "SPARK_LOCAL_HOSTNAME": "localhost",
}
