"""
# tool
description: Count the lines that are not blank, by the folder that each file is in
arguments:
  paths: { type: array, items: { type: string }, required: true }
output:
  type: array
  items:
    properties:
      folder: { type: string, required: true }
      lines: { type: integer, required: true }
"""

import json
import sys
from collections import Counter
from pathlib import Path

totals: Counter[str] = Counter()
for path in map(Path, json.loads(sys.argv[1])):
    totals[path.parent.as_posix()] += sum(1 for line in path.read_bytes().splitlines() if line.strip())

print(json.dumps([{"folder": folder, "lines": lines} for folder, lines in totals.most_common()]))
