"""One run of a command: what it says, how long its phases take, and the writing of its results with run.json."""

import os
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import asdict
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import clcluster
from clcluster.cli import earlier_run, flags, pictures, scheduler, signals, startup
from clcluster.cli.console import describe_devices, fact, json_text
from clcluster.cli.earlier_run import RECORD
from clcluster.cli.options import Invocation, Output
from clcluster.cli.recorded import path_from
from clcluster.core.choices import Precision
from clcluster.core.errors import warn
from clcluster.core.files import Writer
from clcluster.core.helpers import spare_cores
from clcluster.core.phrases import listed
from clcluster.core.threads import background
from clcluster.estimator.fitted import best_of, precision_used
from clcluster.io.folders import Destination
from clcluster.runtime import context, select
from clcluster.workflow import Clustering, Features
from clcluster.workflow.drawing import Painters, drawing
from clcluster.workflow.results import Seconds

_MOST_PAINTERS = 4  # each takes about 100 MB


class Job:
    """Made before any long work, so that a run whose files cannot be written stops at once.

    `names` are the files that it will write, with its main table first, and `drawn` those that --plot adds. With the
    `address` of a Dask scheduler, the work is done on its cluster. A job that `updates` the run in its folder may
    replace those of its files that nobody has edited.

    Attributes:
        pictures: The files to draw, as far as they are known beforehand: none without --plot.
        record: What run.json will hold. Commands add to it.
        seconds: The time of each phase. Where two go side by side, the later has what it took beyond the other.
    """

    def __init__(
        self,
        output: Output,
        inputs: list[Path],
        names: list[str],
        drawn: Sequence[str],
        address: str | None = None,
        updates: bool = False,
    ) -> None:
        replaceable = earlier_run.unchanged_files(output.folder) if updates else ()
        self.destination = Destination(output.folder, output.force, inputs, replaceable)
        self.pictures = drawn if output.plot else ()
        earlier_run.require_same_kind(output.folder, names[0])
        self.destination.check([*names, *self.pictures, RECORD])
        self._painters = Painters(min(len(self.pictures) - 1, spare_cores(), _MOST_PAINTERS))
        output.context.call_on_close(self._painters.close)
        if self.pictures:
            pictures.require()
        startup.imports_are_done()
        self.on_dask = address is not None
        if address is not None:
            for source in filter(Path.is_dir, self.destination.inputs):
                if output.folder.resolve().is_relative_to(source.resolve()):
                    raise ValueError(f"the results would become part of the input {source}; choose a folder outside it")
            output.context.with_resource(scheduler.connected(address))
        self.talks = not (output.quiet or output.json)
        self.shows_progress = not output.quiet and sys.stderr.isatty()
        self._prints_record, self._until_the_end = output.json, output.context.with_resource
        self._invocation: Invocation = output.context.obj
        self.seconds = Seconds(start=time.perf_counter() - self._invocation.started)
        self.timing = self.seconds.timing
        values = output.context.params
        self.device_option: str | None = values.get("device")
        self.record: dict[str, Any] = {
            "program": "clcluster",
            "version": clcluster.__version__,
            "started": datetime.now(UTC).isoformat(timespec="seconds"),
            "command": output.context.info_name,
            "directory": path_from(output.folder, Path()),
            "arguments": self._invocation.arguments,
            "options": {
                flag: values[parameter.name]
                for parameter in output.context.command.params
                for flag in parameter.opts
                if flag.startswith("--") and parameter.name in values
            },
            "seed": values.get("seed"),
        }

    def with_flags(self, message: str) -> str:
        return flags.with_flags(message, self._invocation.flags)

    def say(self, subject: str, text: str, insist: bool = False) -> None:
        """Print a line of the summary. Under --quiet or --json, it is dropped or, with `insist`, goes to stderr."""
        if self.talks or insist:
            print(fact(subject, self.with_flags(text)), file=sys.stdout if self.talks else sys.stderr, flush=True)

    def keep_to_device(self) -> None:
        """From now on, --device also holds for what is no estimator's work, such as decoding and gating."""
        if self.device_option and not self.on_dask:
            self._until_the_end(context(self.device_option))

    def use_device(self, selector: str | None, precision: Precision) -> dict[str, Any]:
        """Say where the work will run, and return the arguments that make an estimator run there."""
        with self.timing("start"):
            if self.on_dask:
                devices, where = scheduler.workers(selector)
            else:
                where = describe_devices(devices := select(selector))
        self.record |= {"devices": [asdict(device) for device in devices], "precision": precision}
        self.say("Device", where if precision == "auto" else f"{where}, {precision} precision")
        return {"device": selector, "precision": precision, "verbose": int(self.shows_progress)}

    def record_work(self, found: Clustering | Features) -> None:
        """Record a fit's or a prediction's times and precision. The model that is saved shows no progress."""
        self.seconds.add(found.seconds)
        if found.is_fit or self.record["precision"] == "auto":
            self.record["precision"] = precision_used(found.model) or "single"
        for estimator in (found.model, best_of(found.model)):
            estimator.set_params(verbose=0)

    def report_fit(self, text: str, **figures: Any) -> None:
        """The outcome of the phase "fit", in words and for run.json."""
        self.record["fit"] = figures
        self.say("Fit", f"{text}, in {self.record['precision']} precision, {self.seconds['fit']:.2f} s")

    def finish(self, files: Mapping[str, Writer]) -> None:
        """Write these and run.json, in place of an earlier run's results."""
        self.record["files"], folder = dict.fromkeys(files), self.destination.folder
        with drawing(files, self._painters) as drawn, ExitStack() as writing:
            writing.enter_context(self.timing("write"))
            stale, kept = earlier_run.leftovers(self.destination, [*files, RECORD])
            if kept:
                warn(f"{folder} also holds {listed(kept)}, which this run did not write")
            files = {**files, **{name: self.timing("plot")(write) for name, write in drawn.items()}}
            writers = {name: self._recorded(name, write) for name, write in files.items()}
            writers[RECORD] = partial(self._write_record, writing)
            with signals.cleaning_up_first():
                self.destination.write(writers, remove=stale, late=drawn)
        self.say("Wrote", ", ".join(str(folder / name) for name in writers))
        if stale:
            self.say("Removed", f"{listed(stale)}, of the run before", insist=True)
        if self._prints_record:
            print(json_text(self.record))

    def _recorded(self, name: str, write: Writer) -> Writer:
        def write_and_record(file: BinaryIO) -> None:
            write(file)
            file.flush()
            with background(1) as submit:  # each takes a tenth of a second for a large study's labels
                on_disk = submit(os.fsync, file.fileno())
                self.record["files"][name] = earlier_run.fingerprint(Path(file.name))
                on_disk.result()

        return write_and_record

    def _write_record(self, writing: ExitStack, file: BinaryIO) -> None:
        writing.close()
        total = time.perf_counter() - self._invocation.started
        seconds = {**self.seconds, "other": total - sum(self.seconds.values()), "total": total}
        self.record["seconds"] = {phase: round(value, 4) for phase, value in seconds.items()}
        self.record["warnings"] = self._invocation.warnings
        file.write(json_text(self.record).encode() + b"\n")
