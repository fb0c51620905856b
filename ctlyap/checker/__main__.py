"""Check a certificate with nothing but Python: `python checker proof.json`."""

import json
import runpy
import sys
from pathlib import Path


def main(arguments: list[str]) -> int:
    """Print the verdict and the theorem. The exit code is 0 only for `proved`."""
    from . import HORIZON_VERSION, check, statement, unchecked
    from .horizon.statement import checked_lines

    if len(arguments) != 1 or arguments[0] in ("-h", "--help"):
        print("usage: python checker CERTIFICATE.json", file=sys.stderr)
        return 2
    try:
        data = json.loads(Path(arguments[0]).read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        print(f"error: cannot read {arguments[0]}: {error}", file=sys.stderr)
        return 2
    verdict = check(data)
    if verdict.status != "proved":
        print(f"{verdict.status}: {verdict.reason}")
        return 1
    print("proved")
    lines = checked_lines if data["version"] == HORIZON_VERSION else statement.checked_lines
    for name, text in lines(data):
        print(f"  {name:10}{text}")
    print(f"  {'unchecked':10}{unchecked(data)}")
    return 0


if __name__ == "__main__" and __package__:
    sys.exit(main(sys.argv[1:]))
elif __name__ == "__main__":  # Run as a folder, this file does not know its package.
    folder = Path(__file__).resolve().parent
    sys.path.insert(0, str(folder.parent))
    runpy.run_module(folder.name, run_name="__main__")
