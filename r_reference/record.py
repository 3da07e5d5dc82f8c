"""The recorder: runs the cases in R and stores its answers. ``--all`` renews current ones too."""

import sys

from r_reference.cases import CASES, DIFFERENCES
from r_reference.harness import HERE, Case


def is_current(case: Case) -> bool:
    try:
        case.read_record()
    except LookupError:
        return False
    return True


def main(renew_all: bool) -> None:
    cases = [*CASES, *DIFFERENCES]
    due = [case for case in cases if renew_all or not is_current(case)]
    for case in due:
        case.record()
    for orphan in set((HERE / "records").glob("*.json")) - {case.record_path for case in cases}:
        orphan.unlink()
    print(f"recorded {len(due)} of {len(cases)} cases")


if __name__ == "__main__":
    main("--all" in sys.argv)
