"""Constants that can be set through the environment while they are being tuned."""

import json
import os
from typing import Any

_T = json.loads(os.environ.get("TUNE", "{}"))


def T(name: str, default: Any) -> Any:
    return _T.get(name, default)
