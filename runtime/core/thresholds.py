"""The sizes and times at which the engine changes its way of working.

Code reads them from `thresholds` when it needs them, so that a test can lower them and send a dozen
rows down the paths that are meant for millions.
"""


class Thresholds:
    batch_bytes = 4 << 20  # The rows that an operator works on at once.
    batch_cells = 1 << 20  # In a batch of flattened rows.
    joined_cells = 2 << 20  # In a batch of joined rows.
    result_elements = 1 << 20  # In a batch of a group's results.
    block_bytes = 128 << 10  # Of a partition, so that a block's fixed cost does not show.
    combiner_trial_rows = 250_000  # A combiner sees these before it may step aside.
    pivots = 1 << 15  # Of a selection by rank that does not fit in memory.
    max_record = 64 << 20  # Bytes. A longer record is refused.
    json_sample_bytes = 1 << 20  # What a schema is inferred from.
    json_read_bytes = 1 << 18  # Of one read of a JSON document.
    paged_rows = 16_384  # From which each of several row groups is decoded page by page.
    coded_rows = 4096  # From which a batch is worked on by the codes of its dictionaries.
    parquet_batch_bytes = 16 << 20  # Decoding part of a row group costs more for each row.
    kernel_copy_bytes = 1 << 20  # The system copies a part of this size for us.
    longest_pipeline = 120  # Each step takes a few frames of a task's stack.
    most_branches = 24  # That a UNION leaves open in the stages of its inputs.
    value_repeats = 200  # The rows for each value from which counting values first pays.
    one_reducer_bytes = 1 << 20  # Sampling less would take longer than sorting it.
    merged_tasks = 16  # Whose cached states one task merges, on average.
    costed_bytes = 16 << 20  # With less input than this, any order of joins will do.
    max_setbacks = 6  # A task fails for good after this many.
    first_retry_seconds = 0.25  # After an I/O error. It doubles.
    straggler_seconds = 2.0  # Below this, replacing the loser's worker costs more.
    lone_straggler_seconds = 5.0  # For a task with no others to compare it to.
    inline_seconds = 0.25  # In Python functions, after which a small run starts workers.
    kept_runs = 200  # In the list of past runs.


thresholds = Thresholds()
