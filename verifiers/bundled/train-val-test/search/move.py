"""Changes which features the starter's classifier looks at, or how many neighbours vote."""

import json
import os
import random
import re
from pathlib import Path

COLUMNS = 12

random.seed(int(os.environ["PAT_SEED"]))
solution = Path("classifier.py")
source = solution.read_text()
stated = dict(re.findall(r"(?m)^(FEATURES|NEIGHBOURS) = (.+)$", source))
if len(stated) < 2:
    raise SystemExit("classifier.py has no FEATURES and NEIGHBOURS to change")

features, neighbours = set(json.loads(stated["FEATURES"])), int(stated["NEIGHBOURS"])
if random.random() < 0.3:
    neighbours = random.choice([count for count in range(1, 32, 2) if count != neighbours])
else:
    features = features ^ {random.randrange(COLUMNS)} or features

source = re.sub(r"(?m)^FEATURES = .+$", f"FEATURES = {sorted(features)}", source)
solution.write_text(re.sub(r"(?m)^NEIGHBOURS = .+$", f"NEIGHBOURS = {neighbours}", source))
print(f"features {sorted(features)}, with {neighbours} neighbours")
