"""Logistic regression by gradient descent, over lines of a label (0 or 1) and features. It needs NumPy.

Each partition is cached as one matrix, so a round is a few NumPy calls per partition.

thresher submit logistic_regression.py INPUT [ROUNDS]
"""

import sys
from operator import add

import numpy as np
from pyspark import SparkContext


def as_matrix(lines):
    if rows := [line.split() for line in lines if line.strip()]:
        table = np.array(rows, dtype=float)
        yield table[:, 0], np.column_stack([np.ones(len(table)), table[:, 1:]])


def gradient(blocks, weights):
    return blocks.map(lambda block: (1 / (1 + np.exp(-block[1] @ weights)) - block[0]) @ block[1]).reduce(add)


sc = SparkContext(appName="logistic regression")
blocks = sc.textFile(sys.argv[1]).mapPartitions(as_matrix).cache()
count = blocks.map(lambda block: len(block[0])).sum()
weights = np.zeros(blocks.first()[1].shape[1])
for _ in range(int(sys.argv[2]) if len(sys.argv) > 2 else 50):
    weights -= gradient(blocks, weights) / count

right = blocks.map(lambda block: np.sum((block[1] @ weights > 0) == block[0])).sum()
print("intercept and weights:", *(f"{weight:.2f}" for weight in weights))
print(f"accuracy: {right / count:.2f}")
