// A film (see timeline.py) in, the state of the run at any moment out.

function developed(film) {
  const outlines = new Map();
  for (const job of film.jobs) {
    for (const stage of job.stages) outlines.set(stage.name, { ...stage, job });
  }
  // A stage of an earlier try that this one has not reached has no outline.
  const stages = film.stages
    .filter((stage) => outlines.has(stage.name))
    .map((stage) => ({ ...outlines.get(stage.name), ...stage }));
  const known = new Map(stages.map((stage) => [stage.id, stage]));
  for (const stage of stages) {
    stage.ended = most(stage.done.map(([time]) => time));
    stage.job.ended = Math.max(stage.job.ended ?? 0, stage.ended);
  }
  const attempts = film.attempts.map(([id, task, worker, kind, start, end, status, error, progress]) => {
    const stage = known.get(id);
    const round = stage?.rounds.length ? `, round ${stage.rounds.join(".")}` : "";
    const where = stage ? `job ${stage.job.number} ${stage.phase}${round}` : id;
    return { stage, name: `${where}, task ${task}`, worker, kind, start, end, status, error, progress };
  });
  return { ...film, outlines, stages, attempts };
}

function momentOf(film, time) {
  const moment = {
    time,
    last: time >= film.seconds,
    progress: new Map(), // By the name of a stage: its latest round.
    partitions: new Map(), // By exchange, likewise.
    counters: new Map(),
    bad: new Map(),
    warnings: new Map(),
    attempts: film.attempts.filter((attempt) => attempt.start <= time),
    tasks: 0,
    done: 0,
    read: 0,
    rows: 0,
    calls: 0, // Of Python functions, in the attempts under way.
    shuffled: 0,
  };
  for (const stage of film.stages.filter((each) => each.planned <= time)) {
    const done = stage.done.filter(([ended]) => ended <= time);
    for (const [, read, shuffled, rows, counters, bad, warnings] of done) {
      moment.rows += stage.phase === "map" ? rows : 0;
      moment.read += read;
      moment.shuffled += shuffled;
      addTo(moment.counters, counters);
      addTo(moment.bad, bad);
      addTo(moment.warnings, warnings);
    }
    moment.tasks += stage.tasks;
    moment.done += done.length;
    moment.progress.set(stage.name, { done: done.length, tasks: stage.tasks, rounds: stage.rounds });
    if (stage.ended <= time) {
      for (const pair of Object.entries(stage.partitions)) moment.partitions.set(...pair);
    }
  }
  for (const attempt of moment.attempts.filter((each) => !hasEnded(each, time))) {
    const [, rows, read, calls] = attempt.progress.findLast(([at]) => at <= time) ?? [0, 0, 0, 0];
    moment.rows += attempt.stage?.phase === "map" ? rows : 0;
    moment.read += read;
    moment.calls += calls;
  }
  if (moment.last) addTo(moment.bad, film.fatal_bad);
  moment.ahead = moment.last && film.status === "succeeded" ? [] : ahead(film, moment);
  return moment;
}

// What the run has yet to do beyond the tasks that it has planned, and the action that it is at.
function ahead(film, moment) {
  const found = [];
  for (const job of film.jobs.filter((each) => each.step === film.jobs.at(-1).step)) {
    const waiting = job.stages.filter((stage) => !moment.progress.has(stage.name));
    if (waiting.length) found.push([`job ${job.number}`, "not yet started or planned in full"]);
    const looped = job.stages.find((stage) => stage.limits.length);
    const round = moment.progress.get(looped?.name)?.rounds[0] ?? 0;
    const left = looped ? looped.limits[0] - round : 0;
    if (left > 0) found.push([`job ${job.number}`, `up to ${counted(left, "more round")}`]);
  }
  const current = film.actions.findLastIndex(([, , , at]) => at !== null && at <= moment.time);
  film.actions.forEach(([kind, text, place], at) => {
    const under = at === current && kind !== "compute";
    if (under || at > current) found.push([text, `${place} ${under ? "under way" : "waiting"}`.trim()]);
  });
  return found;
}

// Whether every task of a job is done, so that its keys and costs are whole.
const isComplete = (job, moment) =>
  job.stages.every((stage) => {
    const progress = moment.progress.get(stage.name);
    return progress && progress.done >= progress.tasks;
  });

function addTo(totals, counts) {
  for (const [name, count] of counts) totals.set(name, (totals.get(name) ?? 0n) + BigInt(count));
}

const hasEnded = (attempt, time) => attempt.end !== null && attempt.end <= time;

const hasFailed = (attempt, time) =>
  hasEnded(attempt, time) && !["succeeded", "superseded"].includes(attempt.status);
