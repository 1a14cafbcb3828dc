// The tiles at the top, and the panels of the chosen job and of the whole run.

const MOST_ROWS = 100;
const MOST_BARS = 128;

function tiles(moment) {
  const extra = (kind) => moment.attempts.filter((attempt) => attempt.kind === kind).length;
  const tile = (name, text, alarm) =>
    make("div.tile", make("span.quiet", name), make(alarm ? "b.alarm" : "b", text));
  const count = (name, number) => tile(name, whole(number), number > 0);
  return [
    tile("Tasks done", `${whole(moment.done)} / ${whole(moment.tasks)}${moment.ahead.length ? "+" : ""}`),
    tile("Rows", whole(moment.rows)),
    ...(moment.calls ? [tile("Calls in running tasks", whole(moment.calls))] : []),
    tile("Read", size(moment.read)),
    tile("Shuffled", size(moment.shuffled)),
    count("Retries", extra("retry")),
    count("Backups", extra("backup")),
    count("Bad records", sum([...moment.bad.values()].map(Number))),
  ];
}

function jobPanels(job, moment) {
  // Keys and costs are those of all the job's finished tasks, so a replay shows them from then on.
  const known = job.ended <= moment.time;
  const partial = known && !isComplete(job, moment);
  const about = `job ${job.number}${partial ? ", partial: only its finished tasks" : ""}`;
  const own = (title, body) => panel(title, about, body);
  const later = () => note("Known once the job's tasks are done.");
  return [
    own("Hot keys", known ? hotKeys(job, partial) : later()),
    own("Partition sizes", partitionSizes(job, moment)),
    own("Cost", known ? costs(job) : later()),
  ];
}

function hotKeys(job, partial) {
  if (!job.hot_keys.length) return note("None so far. The reducers of groups and joins count them.");
  const about = job.estimates.includes("hot_keys") ? "≈ " : "";
  const keys = job.hot_keys.map(([text, records, line], place) => {
    const name = titled(make("span.code.cut", text), text);
    const ends = make("span.ends", name, make("span", make("small", `${line} `), about + whole(records)));
    const standsOut = !partial && place === 0 && records > 2 * (job.hot_keys[1]?.[1] ?? records);
    return make("div.key", ends, track(records / job.hot_keys[0][1], standsOut ? "hot" : "reduce"));
  });
  const [seconds, key] = job.held_up ?? [];
  const wait = !partial && seconds && `Held up for ${duration(seconds)} by its last reducer`;
  const unit = `Records into a reducer${job.combiner ? ", after any combiner" : ""}.`;
  return [...keys, note(unit), wait && (key ? make("p.alarm", `${wait}, with key ${key}.`) : note(`${wait}.`))];
}

function partitionSizes(job, moment) {
  if (!job.shuffle) return note("This job has no shuffle.");
  const known = job.exchanges.map((name) => moment.partitions.get(name)).filter(Boolean);
  const shuffles = known.filter((sizes) => sum(sizes) > 0).sort((a, b) => sum(b) - sum(a));
  if (!shuffles.length) return note("Nothing has been shuffled in full yet.");
  const shown = shuffles.slice(0, 3);
  const charts = shown.flatMap((sizes) => partitionChart(sizes, 150 / shown.length - 14));
  return [...charts, shuffles.length > 3 && note(`The largest 3 of ${shuffles.length} shuffles.`)];
}

// Where a bar stands for several partitions it has the height of the largest, so none is hidden.
function partitionChart(sizes, pixels) {
  const [largest, mean] = [most(sizes), sum(sizes) / sizes.length];
  const each = Math.ceil(sizes.length / MOST_BARS);
  const bars = [];
  for (let first = 0; first < sizes.length; first += each) {
    const bytes = most(sizes.slice(first, first + each));
    const background = `var(--${bytes > 3 * mean ? "hot" : "reduce"})`;
    const bar = styled(make("span"), { height: `${(100 * bytes) / largest}%`, background });
    bars.push(titled(bar, `partition ${sizes.indexOf(bytes, first)}: ${size(bytes)}`));
  }
  const chart = make(bars.length < 65 ? "div.bars.few" : "div.bars", bars);
  const range = `mean ${size(mean)} · largest ${size(largest)}`;
  const ends = [counted(sizes.length, "partition"), range].map((text) => make("span", text));
  return [styled(chart, { height: `${pixels}px` }), make("div.ends.quiet", ends)];
}

function costs(job) {
  const { key, mapper, sequential, skew, cpu_seconds: cpu } = job;
  const figure = (of) => (name, spell = size) =>
    (job.estimates.includes(`${of}.${name}`) ? "≈ " : "") + spell(job[of][name]);
  const [ofKey, ofRecord] = [figure("key"), figure("mapper")];
  const phases = [cpu.map, cpu.shuffle, cpu.reduce].map(duration).join(" · ");
  const reducing = () => [
    ["Worst key: records", ofKey("max_records", whole)],
    ["Worst key: size, time", `${ofKey("max_bytes")} · ${ofKey("max_seconds", duration)}`],
    ["Worst key: memory", `${ofKey("max_memory_bytes")} (${job.reducer})`],
  ];
  const mapping = () => [
    ["Largest mapped: in, out", `${ofRecord("max_bytes_in")} · ${ofRecord("max_bytes_out")}`],
    ["Its time, memory", `${ofRecord("max_seconds", duration)} · ${ofRecord("max_memory_bytes")}`],
  ];
  return table(null, [
    ...(key.max_records ? reducing() : []),
    ...(key.max_bytes_out ? [["Largest reduced record", ofKey("max_bytes_out")]] : []),
    ...(mapper ? mapping() : []),
    ["Sequential: size, CPU", `${size(sequential.bytes)} · ${duration(sequential.cpu_seconds)}`],
    ["Map, shuffle, reduce", phases],
    ...(skew?.reducers > 1 ? [busiest(skew)] : []),
  ]);
}

const busiest = (skew) => [`Busiest of ${whole(skew.reducers)} reducers`, `${skew.ratio} × mean`];

function runPanels(film, job, moment) {
  const counts = (totals) =>
    [...totals].sort((a, b) => Number(b[1] - a[1])).map(([name, count]) => [name, whole(count)]);
  const listing = (title, heads, rows, about = "") =>
    rows.length ? panel(title, about, table(heads, rows)) : null;
  const atEnd = (rows) => (moment.last ? rows : []);
  const functions = film.python.map((f) => [f.function, whole(f.calls), duration(f.cpu_seconds)]);
  const outputs = film.outputs.map(([target, rows]) => [target, whole(rows)]);
  const operators = (job?.ended <= moment.time ? job.operators : []).map(([line, text, rows]) => [
    make("span.code", text),
    line ?? "",
    whole(rows),
  ]);
  const failures = moment.attempts
    .filter((attempt) => hasFailed(attempt, moment.time))
    .map((a) => [[`${a.name} on ${a.worker}: ${a.status} at ${duration(a.end)}`, make("pre.quiet", a.error)]]);
  const wide = [
    listing("Failed attempts", null, failures),
    listing("Operators", ["operator", "line", "records in"], operators, `job ${job?.number}`),
  ];
  wide.forEach((section) => section?.classList.add("wide"));
  return [
    listing("Still to come", null, moment.ahead),
    listing("Counters", ["name", "count"], counts(moment.counters)),
    listing("Bad records", ["cause", "records"], counts(moment.bad)),
    listing("Warnings", ["message", "times"], counts(moment.warnings)),
    listing("Python", ["function", "calls", "CPU"], atEnd(functions)),
    listing("Stored", ["target", "rows"], atEnd(outputs)),
    listing("Notes", null, film.notices.map((text) => [text])),
    ...wide,
  ].filter(Boolean);
}

const panel = (title, about, body) => make("section", make("h2", title, make("small", about)), body);
const note = (text) => make("p.quiet", text);

// The first column takes the room, and the others are figures.
function table(heads, rows) {
  const row = (tag) => (cells) =>
    make("tr", cells.map((cell, column) => make(column ? `${tag}.figure` : tag, cell)));
  const more = rows.length - MOST_ROWS;
  const body = make("table", heads && row("th")(heads), rows.slice(0, MOST_ROWS).map(row("td")));
  return [body, more > 0 && note(`And ${whole(more)} more.`)];
}
