"""Commands from a cold start, at a usual size and at ten times that: python -m benchmarks.commands"""

import tempfile

from benchmarks.measure import DEFAULT_SCAN, run_command

COMMANDS = (
    ["--help"],
    ["navigate", DEFAULT_SCAN, "--episodes", "200"],
    ["navigate", DEFAULT_SCAN, "--episodes", "2000"],
    ["evaluate", DEFAULT_SCAN, "--ranges", "near", "--count", "2000"],
    ["evaluate", DEFAULT_SCAN, "--ranges", "near", "--count", "20000"],
    ["train", "pose", DEFAULT_SCAN, "--phantoms", "2", "--steps", "100"],
    ["export"],
)


def main():
    print("| Command | Seconds | Peak memory, MB |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for command in COMMANDS:
            seconds, peak_mb = run_command(*command, cwd=folder)
            shown = " ".join(command).replace(DEFAULT_SCAN, "SCAN")
            print(f"| `{shown}` | {seconds:.2f} | {peak_mb:.0f} |", flush=True)


if __name__ == "__main__":
    main()
