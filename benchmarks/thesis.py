"""Rerun the thesis's tables, and print each figure beside the published one."""

import argparse

import thesis_clwc
import thesis_indices
import thesis_kmf
import thesis_mixture

CHAPTERS = {3: [thesis_indices], 4: [thesis_kmf], 5: [thesis_mixture, thesis_clwc]}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--chapter", type=int, nargs="+", choices=CHAPTERS, default=list(CHAPTERS), help="default: all")
    parser.add_argument("--quick", action="store_true", help="fewer runs and data sets")
    arguments = parser.parse_args()
    for chapter in arguments.chapter:
        print(f"# Chapter {chapter}\n", flush=True)
        for study in CHAPTERS[chapter]:
            study.run(arguments.quick)
