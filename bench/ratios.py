"""Reads pytest-benchmark's JSON into ratios against floors, and finds regressions between two runs."""

import json
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter
from pathlib import Path
from statistics import median


@dataclass(frozen=True)
class Timing:
    """A contender's best round. Its fields after `seconds` are what the `timed` fixture records."""

    seconds: float
    steps_per_second: float | None = None
    floor: float | None = None
    ceiling: float | None = None

    @property
    def speed(self) -> float:
        return self.steps_per_second or 1 / self.seconds

    def __str__(self) -> str:
        return f"{self.steps_per_second / 1e6:,.2f} M/s" if self.steps_per_second else f"{self.seconds * 1e3:,.1f} ms"


@dataclass(frozen=True)
class Run:
    processor: str
    passes: dict[str, dict[str, list[Timing]]]  # by case, then contender

    @classmethod
    def read(cls, path: Path) -> Run:
        saved = json.loads(path.read_text())
        cases: dict[str, dict[str, list[Timing]]] = {}
        for row in saved["benchmarks"]:
            info = {key: row["extra_info"].get(key) for key in ("steps_per_second", "floor", "ceiling")}
            contender = row["extra_info"].get("contender", "fastrl")
            timings = cases.setdefault(row["group"] or row["name"], {}).setdefault(contender, [])
            timings.append(Timing(row["stats"]["min"], **info))
        cpu = saved["machine_info"]["cpu"]
        vectors = next((name for name in ("avx512f", "avx2", "asimd") if name in cpu.get("flags", ())), cpu["arch"])
        return cls(f"{cpu.get('brand_raw', 'unknown processor')}, {cpu['count']} cores, {vectors}", cases)

    @cached_property
    def cases(self) -> dict[str, dict[str, Timing]]:
        """Each contender's median pass."""
        return {
            case: {
                name: sorted(passes, key=attrgetter("seconds"))[len(passes) // 2] for name, passes in contenders.items()
            }
            for case, contenders in self.passes.items()
        }

    def ratios(self, case: str) -> dict[str, float]:
        """fastrl's speed as a multiple of each contender's, its own included.

        It is the median of the passes' own ratios, since a shared machine's speed drifts between passes.
        """
        contenders = self.passes.get(case, {})
        return {
            name: median(ours.speed / theirs.speed for ours, theirs in zip(contenders["fastrl"], passes, strict=False))
            for name, passes in contenders.items()
            if "fastrl" in contenders
        }

    def table(self) -> str:
        rows = [("case", "fastrl", "baseline", "", "ratio", "floor", "")]
        for case, timings in self.cases.items():
            ours, ratios = timings.get("fastrl"), self.ratios(case)
            baselines = {name: timing for name, timing in timings.items() if name != "fastrl"}
            if ours and (ours.ceiling or not baselines):
                verdict = "MISSED" if ours.ceiling and ours.seconds > ours.ceiling else ""
                rows.append((case, str(ours), "", "", "", f"{ours.ceiling:g} s" if ours.ceiling else "", verdict))
            for name, theirs in baselines.items():
                ratio, floor = ratios.get(name), theirs.floor
                verdict = "MISSED" if ratio and floor and ratio < floor else ""
                multiples = f"{ratio:.2f}×" if ratio else "", f"{floor:.2g}×" if floor else ""
                rows.append((case, str(ours or ""), name, str(theirs), *multiples, verdict))
        lines = ("{:24}{:>14}   {:10}{:>14}{:>9}{:>8}  {}".format(*row).rstrip() for row in rows)
        return "\n".join([self.processor, *lines])

    def regressions(self, earlier: Run, tolerance: float) -> list[str]:
        """Cases where fastrl slowed by more than `tolerance`, outright and against every baseline.

        A busy machine slows the baselines too, so that is not blamed on fastrl.
        """
        found = []
        for case in self.cases:
            now, then = self.ratios(case), earlier.ratios(case)
            if not (now and then):
                continue
            ours, before = self.cases[case]["fastrl"], earlier.cases[case]["fastrl"]
            changes = [now[name] / then[name] for name in now.keys() & then.keys() - {"fastrl"}]
            if max([ours.speed / before.speed, *changes]) < 1 - tolerance:
                found.append(f"{case}: from {before} to {ours}")
        return found
