"""The step that writes a task's part of an output."""

from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.io.base import Output
from mrflow.runtime.operators.wiring import Sink
from mrflow.runtime.shuffle.context import Context
from mrflow.runtime.shuffle.job import Operator, Step
from mrflow.runtime.shuffle.record_sizes import RecordSizeMeter


@frozen
class Store(Step):
    sink: str
    output: Output

    def open(self, context: Context, then: Operator) -> Operator:
        writer = self.output.writer(
            context.settings.run, context.settings.work, context.file_name()
        )

        def close() -> None:
            context.parts[self.sink] = writer.close()

        return Sink(
            RecordSizeMeter(context.measurements.largest, self.sink).before(writer.write), close
        )

    def __str__(self) -> str:
        return f"Store({self.output})"
