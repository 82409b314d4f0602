"""Run every speed benchmark, each in its own process: `make bench`. Accuracy studies are run one by one."""

import platform
import subprocess
import sys
from pathlib import Path

from sonoguide.scans.threads import thread_count

SPEED = ("commands", "slicing", "locating", "environments", "dataset", "align", "phantom", "live", "haptics", "trainer")
UNITY_PYTHON = Path(".venv-unity/bin/python")


def main():
    print(f"# Speed on {thread_count()} cores, {platform.platform()}")
    failed = []
    for name, python in [*((name, sys.executable) for name in SPEED), ("unity", UNITY_PYTHON)]:
        print(f"\n## {name}\n", flush=True)
        if not Path(python).exists():
            print("Skipped: run `make unity` first.")
        elif subprocess.run([python, "-m", f"benchmarks.{name}"]).returncode:
            failed.append(name)
    if failed:
        sys.exit(f"These benchmarks failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
