"""Sums up JUnit reports in one line: count.py FOLDER FAILED_STEPS. Fails if anything did."""

import sys
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree


def outcome(case: ElementTree.Element) -> str:
    tags = {child.tag for child in case}
    return "failed" if tags & {"failure", "error"} else "skipped" if "skipped" in tags else "passed"


def main(folder: str, failed_steps: str) -> int:
    reports = (ElementTree.parse(path) for path in Path(folder).glob("*.xml"))
    counts = Counter(outcome(case) for report in reports for case in report.iter("testcase"))
    failed = max(counts["failed"], int(failed_steps))
    print(f"{counts['passed']} passed, {failed} failed, {counts['skipped']} skipped")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
